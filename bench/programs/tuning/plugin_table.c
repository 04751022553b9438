/*
 * bug: order, with a data race: an entry is counted before it is filled in
 * functions: register_codec
 * flags: -O0
 */
#include "../testing.h"

#include <string.h>

struct codec {
    const char *name;
    int level;
};

static struct codec codecs[8] = {{"raw", 0}};
#ifdef FIXED
static _Atomic int codec_count = 1;
#else
static int codec_count = 1;
#endif

/* One thread registers; any number may look up. */
static void register_codec(const char *name, int level)
{
#ifdef FIXED
    codecs[codec_count] = (struct codec){name, level};
    codec_count++;
#else
    struct codec *codec = &codecs[codec_count++];
    codec->level = level;
    codec->name = name;
#endif
}

static const struct codec *find_codec(const char *name)
{
    for (int i = codec_count - 1; i >= 0; i--)
        if (strcmp(codecs[i].name, name) == 0)
            return &codecs[i];
    return NULL;
}

static void *load_plugins(void *unused)
{
    register_codec("deflate", 6);
    return unused;
}

int main(void)
{
    pthread_t loader = start_thread(load_plugins, NULL);
    other_work(200);
    CHECK(find_codec("raw"));
    join_thread(loader);
    CHECK(find_codec("deflate")->level == 6);
}
