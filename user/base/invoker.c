#include "base/invoker.h"

#include "base/memory.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>

struct invoker {
    int64_t uid, gid;
};

static bool find_invoker(struct invoker *invoker)
{
    const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");

    return geteuid() == 0 && uid && gid && parse_integer(uid, 0, UINT32_MAX, &invoker->uid) == 0 &&
           parse_integer(gid, 0, UINT32_MAX, &invoker->gid) == 0 && invoker->uid != 0;
}

void invoker_enter(void)
{
    struct invoker invoker;

    if (find_invoker(&invoker)) {
        setfsgid(invoker.gid);
        setfsuid(invoker.uid);
    }
}

void invoker_leave(void)
{
    int saved_errno = errno;

    setfsuid(geteuid());
    setfsgid(getegid());
    errno = saved_errno;
}

int invoker_create(const char *path)
{
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY;
    struct invoker invoker;

    invoker_enter();
    int fd = open(path, flags, 0666);
    invoker_leave();

    // With sudo, a place that only root may write is a fair request. Links are not followed
    // there, and only a file that we made is handed over.
    if (fd < 0 && errno == EACCES && find_invoker(&invoker)) {
        fd = open(path, flags | O_EXCL, 0666);
        if (fd >= 0 && fchown(fd, invoker.uid, invoker.gid) < 0)
            notice("%s stays owned by root: %m", path);
        if (fd < 0 && errno == EEXIST)
            fd = open(path, flags | O_NOFOLLOW, 0666);
    }
    return fd < 0 ? fail("cannot write %s: %m", path) : fd;
}

int invoker_become(void)
{
    struct invoker invoker;

    if (!find_invoker(&invoker))
        return 0;

    const struct passwd *account = getpwuid(invoker.uid);
    if ((account ? initgroups(account->pw_name, invoker.gid) : setgroups(0, NULL)) < 0 ||
        setgid(invoker.gid) < 0 || setuid(invoker.uid) < 0)
        return fail("cannot become user %u, who ran sudo: %m", (unsigned)invoker.uid);
    if (account) {
        setenv("HOME", account->pw_dir, 1);
        setenv("USER", account->pw_name, 1);
        setenv("LOGNAME", account->pw_name, 1);
    }
    return 0;
}
