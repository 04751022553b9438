/* Data races that fail no check. The argument names one; without one, they are listed. */
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

#define APART __attribute__((noinline))

struct Job {
    long size;
    unsigned started : 1, seen : 1;
};

int hits, level;
double mean;
char title[16];
size_t title_length = 12;
Job *job = new Job();
std::vector<int> queue(8);
static int descriptor;
static thread_local volatile long sink;

APART void count_hit()
{
    hits++;
}

APART void set_level()
{
    level = 3;
}

APART void use_level()
{
    sink = level;
}

APART void configure()
{
    set_level();
    sink = 0;
}

APART void serve()
{
    use_level();
    sink = 0;
}

APART void test_level()
{
    if (level > 1)
        sink = 1;
}

APART void set_level_locked()
{
    static std::mutex lock;
    std::lock_guard<std::mutex> hold(lock);
    level = 2;
}

APART void resize(Job *which)
{
    which->size = 7;
}

APART void mark_started()
{
    job->started = 1;
}

APART void mark_seen()
{
    job->seen = 1;
}

APART void set_mean()
{
    mean = static_cast<double>(sink) / 3;
}

/* There is room, so neither thread moves the elements. */
APART void append()
{
    queue.resize(queue.size() + 2);
}

APART void set_title()
{
    memcpy(title, "a new title", title_length);
}

APART void format_title()
{
    sink = snprintf(title, sizeof title, "%d", level);
}

APART void measure_title()
{
    sink = static_cast<long>(strlen(title));
}

APART void break_down_time()
{
    time_t now = 0;
    sink = gmtime(&now)->tm_year;
}

APART void close_output()
{
    sink = close(descriptor);
}

APART void write_output()
{
    sink = write(descriptor, "", 0);
}

static const struct {
    const char *name;
    void (*one)(), (*other)();
} races[] = {
    {"counter", count_hit, count_hit},
    {"read", configure, serve},
    {"condition", set_level, test_level},
    {"half_locked", set_level_locked, use_level},
    {"member", [] { resize(job); }, [] { resize(job); }},
    {"bit_fields", mark_started, mark_seen},
    {"float", set_mean, set_mean},
    {"vector", append, append},
    {"copy", set_title, set_title},
    {"format", format_title, format_title},
    {"string", format_title, measure_title},
    {"libc", break_down_time, break_down_time},
    {"descriptor", close_output, write_output},
};

int main(int argc, char **argv)
{
    queue.clear();
    descriptor = open("/dev/null", O_WRONLY);
    for (const auto &race : races) {
        if (argc < 2) {
            puts(race.name);
        } else if (!strcmp(argv[1], race.name)) {
            std::thread one(race.one), other(race.other);
            one.join();
            other.join();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}
