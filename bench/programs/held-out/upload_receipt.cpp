/*
 * bug: use after free: a request is read after its completion has let the owner delete it
 * functions: complete_upload
 * flags: -O0
 */
#include "../testing.h"

#include <future>
#include <memory>
#include <thread>

struct Upload {
    long bytes;
    std::promise<void> sent;
};

static long bytes_sent;

static void complete_upload(Upload *upload)
{
    std::promise<void> sent = std::move(upload->sent);
#ifdef FIXED
    bytes_sent += upload->bytes;
    sent.set_value();
#else
    sent.set_value();
    bytes_sent += upload->bytes;
#endif
}

int main()
{
    auto upload = std::make_unique<Upload>();
    upload->bytes = 512;
    std::future<void> receipt = upload->sent.get_future();
    std::thread network(complete_upload, upload.get());

    /* Like an event loop, the owner looks for the receipt between other jobs. */
    do
        other_work(1500);
    while (receipt.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
    upload.reset();

    network.join();
    CHECK(bytes_sent == 512);
}
