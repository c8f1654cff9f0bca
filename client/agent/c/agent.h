/* A library's side of its agent, which ../agent.go describes. This code has no thread and no signal handler. */
#include <stdbool.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

/* Strings end to end, each with its NUL byte: a call, an answer, a list or an attribute. All zeros is empty. */
struct words {
  char *bytes;
  size_t size, capacity;
  /* Where the next to be taken begins. */
  size_t cursor;
  /* Memory ran out. It is enough to look when all has been added. */
  bool incomplete;
};

void add_bytes(struct words *words, const char *bytes, size_t size);
void add(struct words *words, const char *word);
void add_number(struct words *words, long number);
/* NULL after the last. */
const char *take(struct words *words);
/* 0 after the last. */
int take_number(struct words *words);
int count_left(struct words words);
void discard(struct words *words);

/* The library's one lock. A fork leaves it free. */
void lock(void);
void unlock(void);

/* All zeros is no agent. */
struct agent {
  int channel;
  /* The process that started it. One that is forked may use it, but leaves it only for itself. */
  pid_t founder;
};

extern char agent_path[];

/* Gives 0, or an errno. */
int start_agent(struct agent *agent, char *name);
void leave_agent(struct agent *agent);
/* Gives a connection for one call, or -1 and errno. */
int dial(const struct agent *agent);
/* Takes what dial gave, with errno as that left it. Replaces a call by its answer, and gives 0 or an errno. */
int converse(int connection, struct words *words);

#pragma GCC visibility pop
