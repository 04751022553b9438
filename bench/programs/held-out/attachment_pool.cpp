/*
 * bug: thread pool: two tasks, on any two workers, set bit-fields that share a byte
 * functions: scan_attachment render_preview
 * flags: -O0
 */
#include "../testing.h"

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

class Pool
{
  public:
    explicit Pool(int size)
    {
        while (size-- > 0)
            workers.emplace_back(&Pool::run_tasks, this);
    }

    /* Finishes the tasks that are still queued. */
    ~Pool()
    {
        {
            std::lock_guard<std::mutex> hold(lock);
            closing = true;
        }
        changed.notify_all();
        for (std::thread &worker : workers)
            worker.join();
    }

    void submit(std::function<void()> task)
    {
        std::lock_guard<std::mutex> hold(lock);
        tasks.push_back(std::move(task));
        changed.notify_one();
    }

  private:
    void run_tasks()
    {
        for (;;) {
            std::unique_lock<std::mutex> hold(lock);
            changed.wait(hold, [this] { return closing || !tasks.empty(); });
            if (tasks.empty())
                return;
            std::function<void()> task = std::move(tasks.front());
            tasks.pop_front();
            hold.unlock();
            task();
        }
    }

    std::mutex lock;
    std::condition_variable changed;
    std::deque<std::function<void()>> tasks;
    std::vector<std::thread> workers;
    bool closing = false;
};

struct Attachment {
#ifdef FIXED
    bool scanned;
    bool has_preview;
#else
    bool scanned : 1;
    bool has_preview : 1;
#endif
};

struct Message {
    bool indexed;
    Attachment *attachment;
};

static void index_message(Message &message)
{
    other_work(30);
    message.indexed = true;
}

static void scan_attachment(Attachment &attachment)
{
    other_work(40);
    attachment.scanned = true;
}

static void render_preview(Attachment &attachment)
{
    other_work(250);
    attachment.has_preview = true;
}

int main()
{
    Attachment photo{};
    std::array<Message, 16> inbox{};
    inbox[9].attachment = &photo;
    {
        Pool pool(4);
        for (Message &message : inbox) {
            pool.submit([&message] { index_message(message); });
            if (Attachment *attachment = message.attachment) {
                pool.submit([attachment] { scan_attachment(*attachment); });
                pool.submit([attachment] { render_preview(*attachment); });
            }
        }
    }
    for (const Message &message : inbox)
        CHECK(message.indexed);
    CHECK(photo.scanned && photo.has_preview);
}
