/*
 * bug: one pair of tasks: of 400 invoices two go to one customer, whose balance is read, then set
 * functions: post_invoice amount_owed set_amount_owed
 * object: owed
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

class ThreadPool
{
  public:
    explicit ThreadPool(int size)
    {
        for (int i = 0; i < size; i++)
            workers.emplace_back([this] {
                while (auto task = next_task())
                    task();
            });
    }

    // Runs the tasks that are left.
    ~ThreadPool()
    {
        {
            std::lock_guard guard(lock);
            closing = true;
        }
        changed.notify_all();
        for (auto &worker : workers)
            worker.join();
    }

    void submit(std::function<void()> task)
    {
        std::lock_guard guard(lock);
        tasks.push_back(std::move(task));
        changed.notify_one();
    }

  private:
    std::function<void()> next_task()
    {
        std::unique_lock guard(lock);
        changed.wait(guard, [this] { return closing || !tasks.empty(); });
        if (tasks.empty())
            return nullptr;
        auto task = std::move(tasks.front());
        tasks.pop_front();
        return task;
    }

    std::mutex lock;
    std::condition_variable changed;
    std::deque<std::function<void()>> tasks;
    std::vector<std::thread> workers;
    bool closing = false;
};

class Customer
{
  public:
    long amount_owed()
    {
        std::lock_guard guard(lock);
        return owed; /* cause: A */
    }

    void set_amount_owed(long cents)
    {
        std::lock_guard guard(lock);
        owed = cents; /* cause: B */
    }

    void add_amount_owed(long cents)
    {
        std::lock_guard guard(lock);
        owed += cents;
    }

  private:
    std::mutex lock;
    long owed = 0;
};

static void post_invoice(Customer &customer, long cents)
{
    other_work(10);
#ifdef FIXED
    customer.add_amount_owed(cents);
#else
    customer.set_amount_owed(customer.amount_owed() + cents);
#endif
}

int main()
{
    constexpr int INVOICES = 400;
    std::vector<Customer> customers(INVOICES);
    long billed = 0;
    {
        ThreadPool pool(4);
        for (int invoice = 0; invoice < INVOICES; invoice++) {
            // One customer has ordered twice this month.
            Customer &customer = customers[invoice == 283 ? 157 : invoice];
            long cents = 500 + invoice;
            billed += cents;
            pool.submit([&customer, cents] { post_invoice(customer, cents); });
        }
    }
    for (auto &customer : customers)
        billed -= customer.amount_owed();
    CHECK(billed == 0);
}
