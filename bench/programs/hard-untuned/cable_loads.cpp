/*
 * bug: one object among many: spans are split between threads, but one of 50,001 joints is in both
 * functions: add_load hang_spans
 * object: load
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <thread>
#include <vector>

class Joint
{
  public:
    void add_load(double newtons)
    {
        double before = load.load(std::memory_order_relaxed); /* cause: A */
#ifdef FIXED
        while (!load.compare_exchange_weak(before, before + newtons))
            continue;
#else
        load.store(before + newtons, std::memory_order_relaxed); /* cause: B */
#endif
    }

    double total() const
    {
        return load;
    }

  private:
    std::atomic<double> load{0};
};

struct Span {
    int from, to;
    double weight;
};

static void hang_spans(const Span *first, const Span *last, Joint *joints)
{
    for (const Span *span = first; span != last; span++) {
        joints[span->from].add_load(span->weight / 2);
        joints[span->to].add_load(span->weight / 2);
    }
}

int main()
{
    constexpr int SPANS = 50000;
    std::vector<Joint> joints(SPANS + 1);
    std::vector<Span> spans(SPANS);
    double weight = 0;
    for (int i = 0; i < SPANS; i++) {
        spans[i] = {i, i + 1, 10.0 + i % 7};
        weight += spans[i].weight;
    }

    const Span *middle = spans.data() + SPANS / 2;
    std::thread west(hang_spans, spans.data(), middle, joints.data());
    std::thread east(hang_spans, middle, spans.data() + SPANS, joints.data());
    west.join();
    east.join();

    // Halves of small whole numbers add up exactly.
    double carried = 0;
    for (const Joint &joint : joints)
        carried += joint.total();
    CHECK(carried == weight);
}
