/*
 * bug: one pair of short threads: of 200 requests two have a rare status, put in a static buffer
 * functions: status_text answer_request
 * object: unlisted
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <string.h>

enum { REQUESTS = 200 };

struct request {
    pthread_t thread;
    int status;
    char reply[48];
};

static const char *status_text(int status)
{
#ifdef FIXED
    static _Thread_local char unlisted[32];
#else
    static char unlisted[32];
#endif
    switch (status) {
    case 200:
        return "200 OK";
    case 304:
        return "304 Not Modified";
    case 404:
        return "404 Not Found";
    default:
        snprintf(unlisted, sizeof unlisted, "%d Error", status); /* cause: A */
        return unlisted;
    }
}

static void *answer_request(void *argument)
{
    struct request *request = argument;
    other_work(5);
    const char *text = status_text(request->status);
    snprintf(request->reply, sizeof request->reply, "HTTP/1.1 %s\r\n", text); /* cause: B */
    return NULL;
}

int main(void)
{
    static struct request requests[REQUESTS];
    for (int i = 0; i < REQUESTS; i++)
        requests[i].status = i % 17 == 3 ? 404 : i % 5 == 1 ? 304 : 200;
    requests[71].status = 429;
    requests[148].status = 503;

    for (int i = 0; i < REQUESTS; i++)
        requests[i].thread = start_thread(answer_request, &requests[i]);
    for (int i = 0; i < REQUESTS; i++)
        join_thread(requests[i].thread);
    for (int i = 0; i < REQUESTS; i++)
        CHECK(strtol(requests[i].reply + strlen("HTTP/1.1 "), NULL, 10) == requests[i].status);
}
