/*
 * bug: stripped: two threads push onto a list without a lock, and one listener is lost
 * functions: add_listener
 * flags: -O2 -s
 */
#include "../testing.h"

#include <stdatomic.h>

struct listener {
    struct listener *next;
    int calls;
};

static struct listener *_Atomic listeners;

static void add_listener(struct listener *listener)
{
    listener->next = listeners;
#ifdef FIXED
    while (!atomic_compare_exchange_weak(&listeners, &listener->next, listener))
        continue;
#else
    listeners = listener;
#endif
}

static void notify_all(void)
{
    for (struct listener *listener = listeners; listener; listener = listener->next)
        listener->calls++;
}

static void *start_audio(void *listener)
{
    other_work(50);
    add_listener(listener);
    return NULL;
}

static void *start_video(void *listener)
{
    other_work(350);
    add_listener(listener);
    return NULL;
}

int main(void)
{
    struct listener audio = {0}, video = {0};
    pthread_t audio_thread = start_thread(start_audio, &audio);
    pthread_t video_thread = start_thread(start_video, &video);
    join_thread(audio_thread);
    join_thread(video_thread);
    notify_all();
    CHECK(audio.calls == 1 && video.calls == 1);
}
