/*
 * bug: order, no data race: a download is marked complete before its size is recorded
 * functions: finish_transfer set_state set_size
 * flags: -O2
 */
#include "../testing.h"

#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

enum class State { running, complete };

class Download
{
  public:
    void finish_transfer(long bytes)
    {
#ifdef FIXED
        set_size(bytes);
        set_state(State::complete);
#else
        set_state(State::complete);
        set_size(bytes);
#endif
    }

    std::pair<State, long> status()
    {
        std::lock_guard guard(lock);
        return {state, size};
    }

  private:
    void set_state(State next)
    {
        std::lock_guard guard(lock);
        state = next;
    }

    void set_size(long bytes)
    {
        std::lock_guard guard(lock);
        size = bytes;
    }

    std::mutex lock;
    State state = State::running;
    long size = 0;
};

int main()
{
    Download download;
    std::thread transfer([&] {
        other_work(100);
        download.finish_transfer(4096);
    });
    while (download.status().first != State::complete)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    CHECK(download.status().second == 4096);
    transfer.join();
}
