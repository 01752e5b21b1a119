#include "serve/labels.h"

#include "base/text.h"

#include <fnmatch.h>
#include <pwd.h>
#include <string.h>

#define MAX_REMEMBERED_USERS 1024
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

const char *const label_names[] = {"program", "user", "unit", "container", NULL};

int labeller_choose(struct labeller *labeller, const char *list)
{
    AUTO_FREE char *copy = xstrdup(list);
    bool in_use[LABEL_COUNT] = {0};

    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        int label = text_index(label_names, name);
        if (label < 0) {
            AUTO_FREE char *choices = text_join(label_names, ", ");
            return fail("'%s' is not one of %s", name, choices);
        }
        in_use[label] = true;
    }
    memcpy(labeller->in_use, in_use, sizeof in_use);
    return 0;
}

void labeller_release(struct labeller *labeller)
{
    map_clear(&labeller->user_names, free);
}

// Never cuts inside a character: Prometheus refuses a whole scrape that is not UTF-8.
static void set_value(char *value, const char *text, size_t length)
{
    if (length >= LABEL_SIZE)
        for (length = LABEL_SIZE - 1; length && (text[length] & 0xc0) == 0x80;)
            length--;
    memset(value, 0, LABEL_SIZE);
    memcpy(value, text, length);
}

static const char *user_name(struct labeller *labeller, int64_t uid)
{
    char *name = map_get(&labeller->user_names, &uid, sizeof uid);

    if (name)
        return name;

    const struct passwd *account = getpwuid(uid);
    name = account ? text_printable(account->pw_name, strlen(account->pw_name))
                   : xformat("%lld", (long long)uid);
    if (map_count(&labeller->user_names) == MAX_REMEMBERED_USERS)
        labeller_release(labeller);
    map_put(&labeller->user_names, &uid, sizeof uid, name);
    return name;
}

// Docker, Podman, containerd and CRI-O put the ID in a group's name; LXC and nspawn, the name.
static void find_container(const char *group, char *value)
{
    static const struct {
        const char *pattern, *before, *after;
    } named[] = {
        {"lxc.payload.?*", "lxc.payload.", ""},
        {"machine-?*.scope", "machine-", ".scope"},
        {"systemd-nspawn@?*.service", "systemd-nspawn@", ".service"},
    };

    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (fnmatch(named[i].pattern, group, 0) == 0)
            set_value(value, group + strlen(named[i].before),
                      strlen(group) - strlen(named[i].before) - strlen(named[i].after));
    for (size_t digits; *group; group += digits ?: 1)
        if ((digits = strspn(group, "0123456789abcdef")) == CONTAINER_ID_DIGITS)
            set_value(value, group, SHORT_ID_DIGITS);
}

// The innermost unit and container win, so a path of which only the leaf is known gives the same.
static void read_cgroup(const char *path, struct labels *labels)
{
    AUTO_FREE char *copy = xstrdup(path);

    for (char *rest = copy, *group; (group = strsep(&rest, "/"));) {
        if (fnmatch("?*.service", group, 0) == 0 || fnmatch("?*.scope", group, 0) == 0)
            set_value(labels->values[LABEL_UNIT], group, strlen(group));
        find_container(group, labels->values[LABEL_CONTAINER]);
    }
}

struct labels labels_of(struct labeller *labeller, const struct process_record *process)
{
    struct labels labels = {0};

    if (process->name)
        set_value(labels.values[LABEL_PROGRAM], process->name, strlen(process->name));
    if (labeller->in_use[LABEL_USER] && known(process->uid)) {
        const char *name = user_name(labeller, process->uid);
        set_value(labels.values[LABEL_USER], name, strlen(name));
    }
    read_cgroup(process->cgroup, &labels);
    for (size_t label = 0; label < LABEL_COUNT; label++)
        if (!labeller->in_use[label])
            memset(labels.values[label], 0, LABEL_SIZE);
    return labels;
}

struct labels overflow_labels(const struct labeller *labeller)
{
    static const char overflow[] = "(overflow)";
    struct labels labels = {0};

    for (size_t label = 0; label < LABEL_COUNT; label++)
        if (labeller->in_use[label])
            set_value(labels.values[label], overflow, strlen(overflow));
    return labels;
}
