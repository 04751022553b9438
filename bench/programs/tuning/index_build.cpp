/*
 * bug: a test of one second: at its end, two builders reserve output space without a lock
 * functions: reserve_space
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <thread>

class IndexFile
{
  public:
    long reserve_space(long bytes)
    {
#ifdef FIXED
        return end.fetch_add(bytes);
#else
        long offset = end;
        end = offset + bytes;
        return offset;
#endif
    }

    long size() const
    {
        return end;
    }

  private:
    std::atomic<long> end{0};
};

static void build_shard(IndexFile &file, int documents)
{
    for (int i = 0; i < documents; i++)
        other_work(1000);
    CHECK(file.reserve_space(documents * 16L) % 16 == 0);
}

int main()
{
    IndexFile file;
    std::thread titles(build_shard, std::ref(file), 1250);
    std::thread bodies(build_shard, std::ref(file), 1400);
    titles.join();
    bodies.join();
    CHECK(file.size() == 2650 * 16L);
}
