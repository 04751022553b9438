/* C++ unwinds through the wrappers, and runs code at the ends of threads and of the process. */
#include "correct.h"

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

namespace
{
std::atomic<int> destroyed;

struct Witness {
    ~Witness()
    {
        work();
        destroyed++;
    }
};

[[noreturn]] __attribute__((noinline)) void fail()
{
    static std::mutex mutex;
    Witness witness;
    std::lock_guard<std::mutex> guard(mutex);
    throw std::runtime_error("expected");
}

template <typename Error, typename Body> bool throws(Body body)
{
    try {
        body();
    } catch (const Error &) {
        return true;
    }
    return false;
}

void exceptions()
{
    as_team([] {
        auto result = std::async(std::launch::async, fail);
        CHECK(throws<std::runtime_error>(fail));
        CHECK(throws<std::runtime_error>([&] { result.get(); }));
    });
    CHECK(destroyed == 2 * TEAM);
}

int fail_first_time()
{
    static int attempts;
    if (attempts++ == 0)
        fail();
    return attempts;
}

std::atomic<int> failures;

/* The exception passes through pthread_once. */
void throwing_once()
{
    as_team([] {
        static std::once_flag flag;
        failures += throws<std::runtime_error>([] { std::call_once(flag, fail_first_time); });
    });
    CHECK(failures == 1);
}

void throwing_static()
{
    as_team([] {
        failures += throws<std::runtime_error>([] {
            static const int attempts = fail_first_time();
            CHECK(attempts == 2);
        });
    });
    CHECK(failures == 1);
}

void unwound_by_cancel()
{
    pthread_t thread = start([] {
        Witness witness;
        sem_t never;
        CHECK(sem_init(&never, 0, 0) == 0);
        sem_wait(&never);
    });
    work();
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED && destroyed == 1);
}

/* The pool outlives main, and its destructor joins the threads. */
void destructors_at_exit()
{
    static struct Pool {
        std::vector<std::thread> threads;
        ~Pool()
        {
            for (auto &thread : threads)
                thread.join();
            CHECK(destroyed == TEAM);
        }
    } pool;
    for (int i = 0; i < TEAM; i++)
        pool.threads.emplace_back([] { thread_local Witness witness; });
}

void operator_new()
{
    struct alignas(256) Wide : Witness {
    };
    auto shared = std::make_shared<Wide>();
    std::thread thread([shared] {
        volatile size_t huge = SIZE_MAX / 2;
        CHECK(throws<std::bad_alloc>(
            [&] { [[maybe_unused]] void *volatile block = ::operator new(huge); }));
        CHECK(reinterpret_cast<uintptr_t>(shared.get()) % alignof(Wide) == 0);
    });
    shared.reset();
    thread.join();
    CHECK(destroyed == 1);
}
} // namespace

MAIN(CASE(exceptions), CASE(throwing_once), CASE(throwing_static), CASE(unwound_by_cancel),
     CASE(destructors_at_exit), CASE(operator_new))
