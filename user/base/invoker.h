// The person behind sudo, who should own the files we write and run the command we wrap.
#pragma once

// Until invoker_leave(), files are created, renamed and removed with the invoker's rights.
// Without sudo these do nothing.
void invoker_enter(void);
void invoker_leave(void);

// Creates or empties an output file as the invoker. Returns its descriptor.
int invoker_create(const char *path);

// Drops root for good and restores HOME, USER and LOGNAME. For a child about to exec.
int invoker_become(void);
