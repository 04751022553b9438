/* A plugin for the bundled `unload`. Only a thread that really blocks gets a waiter from nsync. */
#include "scenarios/plugin.h"

#include <nsync.h>

static nsync_mu lock;
static nsync_cv changed;

void plugin_work(void)
{
    nsync_time deadline = nsync_time_add(nsync_time_now(), nsync_time_us(100));
    nsync_mu_lock(&lock);
    nsync_cv_wait_with_deadline(&changed, &lock, deadline, NULL);
    nsync_mu_unlock(&lock);
}
