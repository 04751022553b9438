/*
 * bug: lazy initialisation: the check is not repeated under the lock, so a second table replaces
 *      the first
 * functions: shared_instance
 * flags: -O2 -Wl,-z,now
 */
#include "../testing.h"

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>

class Interner
{
  public:
    static Interner &shared_instance()
    {
        if (!shared) {
            std::lock_guard guard(lock);
#ifdef FIXED
            if (shared)
                return *shared;
#endif
            shared = new Interner;
        }
        return *shared;
    }

    static size_t intern(const std::string &word)
    {
        auto &ids = shared_instance().ids;
        std::lock_guard guard(lock);
        return ids.emplace(word, ids.size()).first->second;
    }

  private:
    static inline std::mutex lock;
    static inline std::atomic<Interner *> shared;
    std::map<std::string, size_t> ids;
};

int main()
{
    size_t noun = 0, verb = 0;
    std::thread parser([&] {
        other_work(3000);
        verb = Interner::intern("verb");
    });
    other_work(30);
    noun = Interner::intern("noun");
    parser.join();
    CHECK(noun != verb);
}
