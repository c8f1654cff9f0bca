/* Strings, and the lists in which callers get them. */
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

void copy_out(char *buffer, size_t size, const char *text) {
  if (buffer && size > 0) snprintf(buffer, size, "%s", text ? text : "");
}

/* The three kinds of list are all this. */
struct list {
  struct words items;
  int count;
};

void *list_of(struct words *words) {
  struct list *list = words->incomplete ? NULL : malloc(sizeof *list);
  if (!list) {
    discard(words);
    return NULL;
  }
  *list = (struct list){*words, count_left(*words)};
  *words = (struct words){0};
  return list;
}

static int next(struct list *list, char *item, size_t size) {
  if (!list) return DRMAA_ERRNO_INVALID_ARGUMENT;
  const char *word = take(&list->items);
  if (!word) return DRMAA_ERRNO_NO_MORE_ELEMENTS;
  copy_out(item, size, word);
  return DRMAA_ERRNO_SUCCESS;
}

static int length(struct list *list, int *count) {
  if (!list || !count) return DRMAA_ERRNO_INVALID_ARGUMENT;
  *count = list->count;
  return DRMAA_ERRNO_SUCCESS;
}

static void release(struct list *list) {
  if (list) discard(&list->items);
  free(list);
}

void add_list(struct words *words, void *list) {
  for (const char *item; (item = take(&((struct list *)list)->items));) add(words, item);
  release(list);
}

int drmaa_get_next_attr_name(drmaa_attr_names_t *list, char *item, size_t size) { return next((void *)list, item, size); }
int drmaa_get_next_attr_value(drmaa_attr_values_t *list, char *item, size_t size) { return next((void *)list, item, size); }
int drmaa_get_next_job_id(drmaa_job_ids_t *list, char *item, size_t size) { return next((void *)list, item, size); }
int drmaa_get_num_attr_names(drmaa_attr_names_t *list, int *count) { return length((void *)list, count); }
int drmaa_get_num_attr_values(drmaa_attr_values_t *list, int *count) { return length((void *)list, count); }
int drmaa_get_num_job_ids(drmaa_job_ids_t *list, int *count) { return length((void *)list, count); }
void drmaa_release_attr_names(drmaa_attr_names_t *list) { release((void *)list); }
void drmaa_release_attr_values(drmaa_attr_values_t *list) { release((void *)list); }
void drmaa_release_job_ids(drmaa_job_ids_t *list) { release((void *)list); }
