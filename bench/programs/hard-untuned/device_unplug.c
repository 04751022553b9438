/*
 * bug: missing fence: a transfer tests `unplugged` before its own `busy` is visible to the remover
 * functions: begin_transfer unplug_device
 * object: busy
 * lines: A B C D
 * flags: -O2
 */
#include "../testing.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

/* One thread makes transfers, so its fast path needs no lock. */
struct device {
    _Alignas(64) atomic_bool busy;
    _Alignas(64) atomic_bool unplugged;
    uint32_t *registers;
};

static uint32_t register_page[16];
static struct device disk = {.registers = register_page};

static void end_transfer(struct device *device)
{
    atomic_store_explicit(&device->busy, false, memory_order_release);
}

static bool begin_transfer(struct device *device)
{
    atomic_store_explicit(&device->busy, true, memory_order_release); /* cause: A */
#ifdef FIXED
    atomic_thread_fence(memory_order_seq_cst);
#endif
    if (!atomic_load(&device->unplugged)) /* cause: B */
        return true;
    end_transfer(device);
    return false;
}

static void unplug_device(struct device *device)
{
    atomic_store(&device->unplugged, true); /* cause: C */
    while (atomic_load(&device->busy))      /* cause: D */
        sched_yield();
    device->registers = NULL;
}

static void *write_sectors(void *argument)
{
    struct device *device = argument;
    for (uint32_t sector = 0; sector < 3; sector++) {
        other_work(40);
        if (!begin_transfer(device))
            break;
        other_work(2);
        CHECK(device->registers);
        device->registers[0] = sector;
        end_transfer(device);
    }
    return NULL;
}

int main(void)
{
    pthread_t writer = start_thread(write_sectors, &disk);
    other_work(400);
    unplug_device(&disk);
    join_thread(writer);
    CHECK(!disk.busy);
}
