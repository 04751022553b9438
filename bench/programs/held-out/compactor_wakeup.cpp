/*
 * bug: lost wake-up, two pauses: a request skips the lock for a busy worker that is about to wait
 * functions: request_compaction await_request
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

class Compactor
{
  public:
    /* A busy worker looks for requests before it waits, so only an idle one calls for the lock. */
    void request_compaction()
    {
#ifdef FIXED
        requested = true;
        if (idle) {
            std::lock_guard<std::mutex> hold(lock);
            wake.notify_one();
        }
#else
        std::unique_lock<std::mutex> hold(lock, std::defer_lock);
        if (idle)
            hold.lock();
        requested = true;
        wake.notify_one();
#endif
    }

    void await_request()
    {
        std::unique_lock<std::mutex> hold(lock);
        idle = true;
        while (!requested.exchange(false))
            wake.wait(hold);
        idle = false;
    }

  private:
    std::mutex lock;
    std::condition_variable wake;
    std::atomic<bool> idle{false}, requested{false};
};

int main()
{
    Compactor compactor;
    int segments = 6;
    std::thread worker([&] {
        other_work(1200);
        compactor.await_request();
        segments = 1;
    });
    other_work(300);
    compactor.request_compaction();
    worker.join();
    CHECK(segments == 1);
}
