/*
 * bug: use after free: a lookup hands out a bare pointer to an entry that expiry may delete
 * functions: find_session user_of expire_session
 * flags: -O2
 */
#include "../testing.h"

#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

struct Session {
    long user;
    long last_seen;
};

class SessionCache
{
  public:
    void open(int token, long user)
    {
        std::lock_guard guard(lock);
        sessions[token].reset(new Session{user, 0});
    }

    void expire_session(int token)
    {
        std::lock_guard guard(lock);
        sessions.erase(token);
    }

    long user_of(int token)
    {
        auto session = find_session(token);
        return session ? session->user : -1;
    }

  private:
#ifdef FIXED
    std::shared_ptr<Session> find_session(int token)
    {
        std::lock_guard guard(lock);
        return sessions.count(token) ? sessions[token] : nullptr;
    }
#else
    Session *find_session(int token)
    {
        std::lock_guard guard(lock);
        return sessions.count(token) ? sessions[token].get() : nullptr;
    }
#endif

    std::mutex lock;
    std::unordered_map<int, std::shared_ptr<Session>> sessions;
};

int main()
{
    SessionCache cache;
    cache.open(7, 1001);
    std::thread janitor([&] {
        other_work(400);
        cache.expire_session(7);
    });
    std::thread request([&] {
        long user = cache.user_of(7);
        CHECK(user == 1001 || user == -1);
    });
    request.join();
    janitor.join();
    CHECK(cache.user_of(7) == -1);
}
