/*
 * bug: atomicity, no data race: the lock is dropped between asking for a job and taking it
 * functions: try_take take_newest is_empty
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

class JobQueue
{
  public:
    void add(int job)
    {
        std::lock_guard guard(lock);
        jobs.push_back(job);
    }

    std::optional<int> try_take()
    {
#ifdef FIXED
        std::lock_guard guard(lock);
#endif
        if (is_empty())
            return std::nullopt;
        return take_newest();
    }

  private:
    bool is_empty()
    {
        std::lock_guard guard(lock);
        return jobs.empty();
    }

    int take_newest()
    {
        std::lock_guard guard(lock);
        CHECK(!jobs.empty());
        int job = jobs.back();
        jobs.pop_back();
        return job;
    }

    std::recursive_mutex lock;
    std::vector<int> jobs;
};

int main()
{
    JobQueue queue;
    for (int job = 1; job <= 4; job++)
        queue.add(job);

    std::atomic<int> total{0};
    auto drain = [&](long warm_up) {
        other_work(warm_up);
        while (auto job = queue.try_take())
            total += *job;
    };
    std::thread first(drain, 10), second(drain, 600);
    first.join();
    second.join();
    CHECK(total == 10);
}
