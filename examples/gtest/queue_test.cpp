// Each method takes the lock, but the queue can run dry between empty() and pop().
#include <gtest/gtest.h>

#include <deque>
#include <mutex>
#include <thread>

class Queue
{
  public:
    void push(int job)
    {
        std::lock_guard<std::mutex> guard(mutex);
        jobs.push_back(job);
    }

    bool empty()
    {
        std::lock_guard<std::mutex> guard(mutex);
        return jobs.empty();
    }

    bool pop()
    {
        std::lock_guard<std::mutex> guard(mutex);
        if (jobs.empty())
            return false;
        jobs.pop_front();
        return true;
    }

  private:
    std::mutex mutex;
    std::deque<int> jobs;
};

TEST(Queue, TwoWorkersDrainIt)
{
    Queue queue;
    queue.push(1);
    auto drain = [&queue] {
        while (!queue.empty())
            ASSERT_TRUE(queue.pop());
    };
    std::thread first(drain), second(drain);
    first.join();
    second.join();
}

TEST(Queue, StartsEmpty)
{
    EXPECT_TRUE(Queue().empty());
}

TEST(Queue, DISABLED_HoldsABillionJobs)
{
    Queue queue;
    for (int job = 0; job < 1000000000; job++)
        queue.push(job);
    EXPECT_FALSE(queue.empty());
}
