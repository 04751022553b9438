// A plugin for the bundled `unload`, with a thread_local object that has a destructor.
#include "scenarios/plugin.h"

namespace
{
struct Waiter {
    int *uses = new int();

    ~Waiter()
    {
        delete uses;
    }
};

thread_local Waiter waiter;
} // namespace

void plugin_work()
{
    ++*waiter.uses;
}
