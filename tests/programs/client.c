/* client WHERE...: asks each server once. WHERE is a loopback port, or a Unix socket's path. */
#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int port = atoi(argv[i]);
        struct sockaddr_in inet = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
        struct sockaddr_un local = {.sun_family = AF_UNIX};
        snprintf(local.sun_path, sizeof local.sun_path, "%s", argv[i]);
        int server = socket(port ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
        if (port ? connect(server, (void *)&inet, sizeof inet)
                 : connect(server, (void *)&local, sizeof local)) {
            perror("connect");
            return 1;
        }
        char reply[2];
        assert(write(server, "?", 1) == 1 && read(server, reply, 1) == 1);
        assert(read(server, reply, 1) == 0);
        close(server);
    }
    return 0;
}
