/* The task manager. ../tasks.go has the calls to its agent, which keeps the tasks and the events. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../include/tm.h"
#include "internal.h"

/* Where the results of an event go. All are optional. */
struct awaited {
  struct awaited *next;
  tm_event_t event;
  /* The answer is a number, and then tasks or a text. */
  int *number;
  tm_task_id *tasks;
  char *text;
  int capacity;
};

/* The lock guards this. */
static struct {
  struct agent agent;
  int nodes;
  tm_event_t last_event;
  struct awaited *awaited;
} manager;

/* Takes what dial gave. Puts the values of the answer in the place of the call. */
static int outcome(int connection, struct words *words) {
  int code = converse(connection, words) ? TM_ENOTCONNECTED : take_number(words);
  take(words);
  if (code) discard(words);
  return code;
}

static int call(struct words *words) {
  lock();
  bool active = manager.agent.founder;
  int connection = active ? dial(&manager.agent) : -1;
  unlock();
  if (active) return outcome(connection, words);
  discard(words);
  return TM_BADINIT;
}

/* Needs the lock. */
static int begin(struct tm_roots *roots) {
  if (manager.agent.founder) return TM_BADINIT;
  if (start_agent(&manager.agent, "gridiron-tm")) return TM_ESYSTEM;
  struct words words = REQUEST("init");
  add_number(&words, getsid(0));
  int code = outcome(dial(&manager.agent), &words);
  tm_task_id me = take_number(&words);
  manager.nodes = take_number(&words);
  discard(&words);
  if (code) leave_agent(&manager.agent);
  if (!code && roots) *roots = (struct tm_roots){.tm_me = me, .tm_nnodes = manager.nodes, .tm_taskpoolid = -1};
  return code;
}

int tm_init(void *unused, struct tm_roots *roots) {
  (void)unused;
  lock();
  int code = begin(roots);
  unlock();
  return code;
}

int tm_finalize(void) {
  lock();
  bool active = manager.agent.founder;
  leave_agent(&manager.agent);
  manager.nodes = 0;
  for (struct awaited *next; manager.awaited; manager.awaited = next) {
    next = manager.awaited->next;
    free(manager.awaited);
  }
  unlock();
  return active ? TM_SUCCESS : TM_BADINIT;
}

int tm_nodeinfo(tm_node_id **list, int *count) {
  lock();
  int nodes = manager.nodes;
  unlock();
  if (!nodes) return TM_BADINIT;
  if (!list || !count) return TM_EBADENVIRONMENT;
  *list = malloc(nodes * sizeof **list);
  if (!*list) return TM_ESYSTEM;
  for (int i = 0; i < nodes; i++) (*list)[i] = i;
  *count = nodes;
  return TM_SUCCESS;
}

int tm_atnode(tm_task_id task, tm_node_id *node) {
  struct words words = REQUEST("atnode");
  add_number(&words, task);
  int code = call(&words);
  if (node) *node = code ? TM_ERROR_NODE : take_number(&words);
  discard(&words);
  return code;
}

/* Gives NULL for an event that is not awaited. The caller frees the result. */
static struct awaited *withdraw(tm_event_t event) {
  lock();
  struct awaited **link = &manager.awaited;
  while (*link && (*link)->event != event) link = &(*link)->next;
  struct awaited *found = *link;
  if (found) *link = found->next;
  unlock();
  return found;
}

/* Makes a call that an event will answer. The event is noted first, since another thread may be polling. */
static int post(struct words words, struct awaited results, tm_event_t *event) {
  struct awaited *noted = event ? malloc(sizeof *noted) : NULL;
  if (!noted) {
    discard(&words);
    return event ? TM_ESYSTEM : TM_EBADENVIRONMENT;
  }
  lock();
  *event = results.event = ++manager.last_event;
  results.next = manager.awaited;
  *noted = results;
  manager.awaited = noted;
  unlock();
  add_number(&words, results.event);
  int code = call(&words);
  discard(&words);
  if (code) free(withdraw(results.event));
  return code;
}

static struct words about(const char *verb, long subject) {
  struct words words = REQUEST(verb);
  add_number(&words, subject);
  return words;
}

int tm_spawn(int argc, char *argv[], char *envp[], tm_node_id where, tm_task_id *task, tm_event_t *event) {
  struct words words = about("spawn", where);
  int count = 0;
  while (argv && count < argc && argv[count]) count++;
  add_number(&words, count);
  for (int i = 0; i < count; i++) add(&words, argv[i]);
  while (envp && *envp) add(&words, *envp++);
  return post(words, (struct awaited){.number = (int *)task}, event);
}

int tm_obit(tm_task_id task, int *status, tm_event_t *event) { return post(about("obit", task), (struct awaited){.number = status}, event); }

int tm_kill(tm_task_id task, int signal, tm_event_t *event) {
  struct words words = about("kill", task);
  add_number(&words, signal);
  return post(words, (struct awaited){0}, event);
}

int tm_taskinfo(tm_node_id node, tm_task_id *list, int capacity, int *count, tm_event_t *event) {
  if (!list || capacity <= 0 || !count) return TM_EBADENVIRONMENT;
  return post(about("taskinfo", node), (struct awaited){.number = count, .tasks = list, .capacity = capacity}, event);
}

int tm_rescinfo(tm_node_id node, char *text, int size, tm_event_t *event) {
  if (!text || size <= 0) return TM_EBADENVIRONMENT;
  return post(about("rescinfo", node), (struct awaited){.text = text, .capacity = size}, event);
}

static void deliver(struct words *words, const struct awaited *results) {
  int number = take_number(words);
  if (results->number) *results->number = number;
  for (int i = 0; results->tasks && i < number && i < results->capacity; i++) results->tasks[i] = take_number(words);
  if (results->text) snprintf(results->text, results->capacity, "%s", take(words));
}

int tm_poll(tm_event_t must_be_null_event, tm_event_t *event, int wait, int *tm_errno) {
  if (!event || !tm_errno) return TM_EBADENVIRONMENT;
  *event = TM_ERROR_EVENT;
  if (must_be_null_event != TM_NULL_EVENT) return TM_ENOTIMPLEMENTED;
  struct words words = about("poll", wait);
  int code = call(&words);
  if (code) return code;
  *event = take_number(&words);
  *tm_errno = take_number(&words);
  struct awaited *results = withdraw(*event);
  if (results && !*tm_errno) deliver(&words, results);
  free(results);
  discard(&words);
  return TM_SUCCESS;
}
