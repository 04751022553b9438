/*
 * bug: exit: a detached thread that has seen the static recorder open uses it after its destructor
 * functions: record_event ~Recorder
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <chrono>
#include <thread>

class Recorder
{
  public:
    ~Recorder()
    {
        open = false;
        delete[] counts.exchange(nullptr);
    }

    void record_event(int event)
    {
        if (open)
            counts[event]++;
    }

    long count(int event)
    {
        return counts[event];
    }

  private:
    std::atomic<bool> open{true};
    std::atomic<std::atomic<long> *> counts{new std::atomic<long>[4]()};
};

#ifdef FIXED
static Recorder &recorder = *new Recorder;
#else
static Recorder recorder;
#endif

int main()
{
    std::thread([] {
        other_work(50);
        recorder.record_event(0);
    }).detach();

    recorder.record_event(1);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    CHECK(recorder.count(1) == 1);
}
