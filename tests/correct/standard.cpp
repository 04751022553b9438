/* What the C++ library lets threads do at once. None of it may get a `data-race` warning. */
#include "correct.h"

#include <atomic>
#include <iostream>
#include <locale>
#include <memory>
#include <sstream>
#include <thread>

static void streams()
{
    as_team([] {
        std::ostringstream text;
        text << 1 << ' ' << 1.5;
        CHECK(text.str() == "1 1.5");
        std::cout << text.str() << std::endl;
    });
}

/* libstdc++ fills these tables on first use, with no lock, in code that is inlined. */
static void locale_tables()
{
    as_team([] {
        const auto &letters = std::use_facet<std::ctype<char>>(std::locale::classic());
        CHECK(letters.narrow('a', '?') == 'a' && letters.widen('b') == 'b');
    });
}

struct Relaxed {
    std::atomic<int> value;

    Relaxed &operator=(int next)
    {
        value.store(next, std::memory_order_relaxed);
        return *this;
    }

    void operator++(int)
    {
        *this = value.load(std::memory_order_relaxed) + 1;
    }
};

static void wrapped_atomics()
{
    static Relaxed counters[2];
    static std::atomic<double> ratio;
    as_team([] {
        counters[1] = 1;
        counters[1]++;
        ratio.store(counters[1].value * 0.5, std::memory_order_relaxed);
        CHECK(ratio.load(std::memory_order_relaxed) > 0);
    });
}

static void shared_owners()
{
    auto owner = std::make_shared<std::string>(40, 'x');
    std::thread reader([copy = owner]() mutable {
        CHECK(copy->size() == 40);
        copy.reset();
    });
    std::thread watcher([weak = std::weak_ptr<std::string>(owner)] {
        if (auto copy = weak.lock())
            CHECK(copy->back() == 'x');
    });
    owner.reset();
    reader.join();
    watcher.join();
}

MAIN(CASE(streams), CASE(locale_tables), CASE(wrapped_atomics), CASE(shared_owners))
