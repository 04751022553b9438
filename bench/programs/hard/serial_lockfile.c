/*
 * bug: separate programs, a lock file: one locks the file just removed, and a third locks a new one
 * functions: lockfile_acquire lockfile_release
 * object: serial.lock
 * lines: A B C
 * flags: -O2
 */
#include "../processes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { SIGNERS = 3 };

static int lockfile_acquire(void)
{
    for (;;) {
        int lock = open("serial.lock", O_RDWR | O_CREAT, 0600); /* cause: A */
        CHECK(lock >= 0);
        CHECK(flock(lock, LOCK_EX) == 0); /* cause: B */
#ifdef FIXED
        struct stat status;
        CHECK(fstat(lock, &status) == 0);
        if (status.st_nlink == 0) {
            close(lock);
            continue;
        }
#endif
        return lock;
    }
}

static void lockfile_release(int lock)
{
    unlink("serial.lock"); /* cause: C */
    close(lock);
}

static long read_serial(int file)
{
    long serial = 0;
    CHECK(pread(file, &serial, sizeof serial, 0) >= 0);
    return serial;
}

static int sign_certificate(long key_bits)
{
    other_work(key_bits);
    int file = open("serial", O_RDWR);
    CHECK(file >= 0);
    int lock = lockfile_acquire();
    long serial = read_serial(file) + 1;
    CHECK(pwrite(file, &serial, sizeof serial, 0) == sizeof serial);
    lockfile_release(lock);
    close(file);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return sign_certificate(strtol(argv[1], NULL, 10));

    enter_scratch();
    int file = open("serial", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(file >= 0);
    const char *key_bits[SIGNERS] = {"256", "2048", "4096"};
    pid_t signers[SIGNERS];
    for (int i = 0; i < SIGNERS; i++)
        signers[i] = start_program(key_bits[i]);
    int succeeded = 0;
    for (int i = 0; i < SIGNERS; i++)
        succeeded += program_succeeds(signers[i]);
    long serial = read_serial(file);
    close(file);
    leave_scratch();
    CHECK(succeeded == SIGNERS);
    CHECK(serial == SIGNERS);
}
