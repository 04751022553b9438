/*
 * bug: timeout: a payment settles between the test and the store that expire it, so both happen
 * functions: expire_order settle_order
 * object: state
 * lines: A B C
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <chrono>
#include <future>

class Order
{
  public:
    void settle_order()
    {
        State pending = State::Pending;
        if (state.compare_exchange_strong(pending, State::Paid)) /* cause: C */
            shipped = true;
    }

    void expire_order()
    {
#ifdef FIXED
        State pending = State::Pending;
        if (!state.compare_exchange_strong(pending, State::Expired))
            return;
#else
        if (state != State::Pending) /* cause: A */
            return;
        state = State::Expired; /* cause: B */
#endif
        restocked = true;
    }

    bool shipped = false, restocked = false;

  private:
    enum class State { Pending, Paid, Expired };
    std::atomic<State> state{State::Pending};
};

// The bank may be too slow. Either way, the goods go to one place.
int main()
{
    Order order;
    auto payment = std::async(std::launch::async, [&order] {
        other_work(500);
        order.settle_order();
    });
    if (payment.wait_for(std::chrono::milliseconds(40)) == std::future_status::timeout)
        order.expire_order();
    payment.get();
    CHECK(order.shipped != order.restocked);
}
