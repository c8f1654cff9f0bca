/* The batch calls. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

static void add_attribute(struct words *words, const char *name, const char *resource, const char *value, enum batch_op op) {
  add(words, name ? name : "");
  add(words, resource ? resource : "");
  add(words, value ? value : "");
  add_number(words, op);
}

/* Ends a request with a list of attributes. The op of a struct attrl is unused, and callers leave it unset. */
static struct words with_attrl(struct words words, const struct attrl *a) {
  for (; a; a = a->next) add_attribute(&words, a->name, a->resource, a->value, SET);
  return words;
}

static struct words with_attropl(struct words words, const struct attropl *a) {
  for (; a; a = a->next) add_attribute(&words, a->name, a->resource, a->value, a->op);
  return words;
}

static int act(int handle, struct words words) {
  int code = ask(handle, &words);
  discard(&words);
  return code;
}

/* Notes in the words if memory runs out. */
static char *take_copy(struct words *words) {
  const char *word = take(words);
  char *copy = word ? strdup(word) : NULL;
  words->incomplete |= word && !copy;
  return copy;
}

static void *allocate(struct words *words, size_t size) {
  void *block = calloc(1, size);
  words->incomplete |= !block;
  return block;
}

/* Discards an answer, and reports whether there was memory for all that was taken from it. */
static bool finish(struct words *words) {
  bool whole = !words->incomplete;
  if (!whole) pbs_errno = PBSE_MEM_MALLOC;
  discard(words);
  return whole;
}

static char *ask_text(int handle, struct words words) {
  ask(handle, &words);
  char *text = take_copy(&words);
  finish(&words);
  return text;
}

/* An object is its name, how many attributes it has, and the name, the resource and the value of each. */
static void take_object(struct words *words, struct batch_status *object) {
  object->name = take_copy(words);
  struct attrl **end = &object->attribs;
  for (int left = take_number(words); left > 0; left--) {
    struct attrl *a = *end = allocate(words, sizeof *a);
    if (!a) return;
    a->name = take_copy(words);
    a->resource = take_copy(words);
    a->value = take_copy(words);
    if (a->resource && !a->resource[0]) {
      free(a->resource);
      a->resource = NULL;
    }
    end = &a->next;
  }
}

static struct batch_status *ask_status(int handle, struct words words) {
  ask(handle, &words);
  struct batch_status *list = NULL, **end = &list;
  while (words.cursor < words.size && !words.incomplete) {
    struct batch_status *object = *end = allocate(&words, sizeof *object);
    if (!object) break;
    take_object(&words, object);
    end = &object->next;
  }
  if (finish(&words)) return list;
  pbs_statfree(list);
  return NULL;
}

void pbs_statfree(struct batch_status *list) {
  for (struct batch_status *next_object; list; list = next_object) {
    for (struct attrl *a = list->attribs, *next; a; a = next) {
      next = a->next;
      free(a->name);
      free(a->resource);
      free(a->value);
      free(a);
    }
    next_object = list->next;
    free(list->name);
    free(list->text);
    free(list);
  }
}

struct batch_status *pbs_statjob(int handle, char *job_or_queue, struct attrl *wanted, char *extend) {
  return ask_status(handle, with_attrl(REQUEST("statjob", extend, job_or_queue), wanted));
}

struct batch_status *pbs_statnode(int handle, char *node, struct attrl *wanted, char *extend) {
  return ask_status(handle, with_attrl(REQUEST("statnode", extend, node), wanted));
}

struct batch_status *pbs_statque(int handle, char *queue, struct attrl *wanted, char *extend) {
  return ask_status(handle, with_attrl(REQUEST("statque", extend, queue), wanted));
}

struct batch_status *pbs_statserver(int handle, struct attrl *wanted, char *extend) {
  return ask_status(handle, with_attrl(REQUEST("statserver", extend, ""), wanted));
}

struct batch_status *pbs_selstat(int handle, struct attropl *criteria, char *extend) {
  return ask_status(handle, with_attropl(REQUEST("selstat", extend), criteria));
}

/* The pointers, and then the text that they point into. */
char **pbs_selectjob(int handle, struct attropl *criteria, char *extend) {
  struct words words = with_attropl(REQUEST("selectjob", extend), criteria);
  if (ask(handle, &words)) return NULL;
  size_t count = count_left(words);
  char **jobs = allocate(&words, (count + 1) * sizeof *jobs + words.size);
  if (jobs) {
    char *text = memcpy(jobs + count + 1, words.bytes, words.size);
    for (size_t i = 0; i < count; i++) jobs[i] = text + (take(&words) - words.bytes);
  }
  finish(&words);
  return jobs;
}

/* The folder goes along, since the program may have changed it since it connected. */
char *pbs_submit(int handle, struct attropl *attributes, char *script, char *queue, char *extend) {
  char *folder = getcwd(NULL, 0);
  struct words words = with_attropl(REQUEST("submit", extend, folder, script, queue), attributes);
  free(folder);
  return ask_text(handle, words);
}

char *pbs_locjob(int handle, char *job, char *extend) { return ask_text(handle, REQUEST("locjob", extend, job)); }

int pbs_alterjob(int handle, char *job, struct attrl *attributes, char *extend) {
  return act(handle, with_attrl(REQUEST("alterjob", extend, job), attributes));
}

int pbs_manager(int handle, int command, int kind, char *name, struct attropl *attributes, char *extend) {
  struct words words = REQUEST("manager", extend, name);
  add_number(&words, command);
  add_number(&words, kind);
  return act(handle, with_attropl(words, attributes));
}

int pbs_deljob(int handle, char *job, char *extend) { return act(handle, REQUEST("deljob", extend, job)); }
int pbs_holdjob(int handle, char *job, char *holds, char *extend) { return act(handle, REQUEST("holdjob", extend, job, holds)); }
int pbs_movejob(int handle, char *job, char *queue, char *extend) { return act(handle, REQUEST("movejob", extend, job, queue)); }
int pbs_rerunjob(int handle, char *job, char *extend) { return act(handle, REQUEST("rerunjob", extend, job)); }
int pbs_rlsjob(int handle, char *job, char *holds, char *extend) { return act(handle, REQUEST("rlsjob", extend, job, holds)); }
int pbs_runjob(int handle, char *job, char *hosts, char *extend) { return act(handle, REQUEST("runjob", extend, job, hosts)); }
int pbs_sigjob(int handle, char *job, char *signal, char *extend) { return act(handle, REQUEST("sigjob", extend, job, signal)); }

/* No call waits for the job's hosts. */
int pbs_alterjob_async(int handle, char *job, struct attrl *attributes, char *extend) { return pbs_alterjob(handle, job, attributes, extend); }
int pbs_asyrunjob(int handle, char *job, char *hosts, char *extend) { return pbs_runjob(handle, job, hosts, extend); }
int pbs_sigjobasync(int handle, char *job, char *signal, char *extend) { return pbs_sigjob(handle, job, signal, extend); }
