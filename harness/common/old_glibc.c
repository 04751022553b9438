/* For the driver, the guardian and the host: the functions that an old glibc lacks. */
#include "harness/common/old_glibc.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
void closefrom(int lowest)
{
    DIR *open_ones = opendir("/proc/self/fd");
    if (!open_ones)
        return;
    for (const struct dirent *entry; (entry = readdir(open_ones));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && descriptor >= lowest && descriptor != dirfd(open_ones))
            close(descriptor);
    }
    closedir(open_ones);
}
#endif

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 mallinfo2(void)
{
    return mallinfo_widen(mallinfo());
}
#endif

#if !__GLIBC_PREREQ(2, 32)
const char *sigabbrev_np(int number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[NSIG] = {
        NAMED(HUP),   NAMED(INT),  NAMED(QUIT),  NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),   NAMED(FPE),  NAMED(KILL),  NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE),  NAMED(ALRM), NAMED(TERM),  NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
        NAMED(STOP),  NAMED(TSTP), NAMED(TTIN),  NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),
        NAMED(XFSZ),  NAMED(PROF), NAMED(WINCH), NAMED(POLL),   NAMED(PWR),  NAMED(SYS),
        NAMED(VTALRM)};
    return number > 0 && number < NSIG ? names[number] : NULL;
}
#endif

#if !__GLIBC_PREREQ(2, 30)
int tgkill(pid_t pid, pid_t tid, int number)
{
    return (int)syscall(SYS_tgkill, pid, tid, number);
}
#endif
