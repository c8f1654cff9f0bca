/* Templates. They only hold text: the agent knows which attributes there are, and what they mean. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

struct attribute {
  struct attribute *next;
  /* Its shape, its name, and then its values. */
  struct words words;
};

struct drmaa_job_template_s {
  struct attribute *first;
};

static const char scalar[] = "scalar", vector[] = "vector";

int drmaa_allocate_job_template(drmaa_job_template_t **jt, char *diagnosis, size_t diagnosis_size) {
  if (!jt) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  if (!in_session()) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_NO_ACTIVE_SESSION);
  *jt = calloc(1, sizeof **jt);
  return *jt ? DRMAA_ERRNO_SUCCESS : fail_plainly(DIAGNOSIS, DRMAA_ERRNO_NO_MEMORY);
}

static void remove_at(struct attribute **place) {
  struct attribute *old = *place;
  *place = old->next;
  discard(&old->words);
  free(old);
}

int drmaa_delete_job_template(drmaa_job_template_t *jt, char *diagnosis, size_t diagnosis_size) {
  if (!jt) return fail_plainly(DIAGNOSIS, DRMAA_ERRNO_INVALID_ARGUMENT);
  while (jt->first) remove_at(&jt->first);
  free(jt);
  return DRMAA_ERRNO_SUCCESS;
}

/* Needs the lock. Gives the link to the attribute, or the one that ends the list. */
static struct attribute **find(drmaa_job_template_t *jt, const char *shape, const char *name) {
  struct attribute **place = &jt->first;
  for (; *place; place = &(*place)->next) {
    struct words view = (*place)->words;
    if (strcmp(take(&view), shape) == 0 && strcmp(take(&view), name) == 0) break;
  }
  return place;
}

static void describe(struct words *words, const char *shape, const char *name, const char **values) {
  add(words, shape);
  add(words, name);
  while (*values) add(words, *values++);
}

static int check(const char *shape, const char *name, const char **values, struct diagnosis why) {
  struct words words = {0};
  add(&words, "check");
  describe(&words, shape, name, values);
  int code = call(&words, why);
  discard(&words);
  return code;
}

static int set(drmaa_job_template_t *jt, const char *shape, const char *name, const char **values, struct diagnosis why) {
  if (!jt || !name || !values) return fail_plainly(why, DRMAA_ERRNO_INVALID_ARGUMENT);
  int code = check(shape, name, values, why);
  if (code) return code;
  struct words words = {0};
  describe(&words, shape, name, values);
  struct attribute *fresh = words.incomplete ? NULL : malloc(sizeof *fresh);
  if (!fresh) {
    discard(&words);
    return fail_plainly(why, DRMAA_ERRNO_NO_MEMORY);
  }
  lock();
  struct attribute **place = find(jt, shape, name);
  if (*place) remove_at(place);
  *fresh = (struct attribute){*place, words};
  *place = fresh;
  unlock();
  return DRMAA_ERRNO_SUCCESS;
}

static int get(drmaa_job_template_t *jt, const char *shape, const char *name, drmaa_attr_values_t **values, struct diagnosis why) {
  if (!jt || !name || !values) return fail_plainly(why, DRMAA_ERRNO_INVALID_ARGUMENT);
  struct words copy = {0};
  lock();
  struct attribute *found = *find(jt, shape, name);
  if (found) add_bytes(&copy, found->words.bytes, found->words.size);
  unlock();
  if (!found) {
    int code = check(shape, name, (const char *[]){NULL}, why);
    return code ? code : fail(why, DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE, "%s is not set", name);
  }
  take(&copy);
  take(&copy);
  return (*values = list_of(&copy)) ? DRMAA_ERRNO_SUCCESS : fail_plainly(why, DRMAA_ERRNO_NO_MEMORY);
}

int get_any_attribute(drmaa_job_template_t *jt, const char *name, drmaa_attr_values_t **values, struct diagnosis why) {
  static const char vector_prefix[] = "drmaa_v_";
  return get(jt, strncmp(name, vector_prefix, strlen(vector_prefix)) == 0 ? vector : scalar, name, values, why);
}

int drmaa_set_attribute(drmaa_job_template_t *jt, const char *name, const char *value, char *diagnosis, size_t diagnosis_size) {
  return set(jt, scalar, name, value ? (const char *[]){value, NULL} : NULL, DIAGNOSIS);
}

int drmaa_set_vector_attribute(drmaa_job_template_t *jt, const char *name, const char *values[], char *diagnosis, size_t diagnosis_size) {
  return set(jt, vector, name, values, DIAGNOSIS);
}

int drmaa_get_attribute(drmaa_job_template_t *jt, const char *name, char *value, size_t size, char *diagnosis, size_t diagnosis_size) {
  drmaa_attr_values_t *values = NULL;
  int code = get(jt, scalar, name, value ? &values : NULL, DIAGNOSIS);
  if (!code) code = drmaa_get_next_attr_value(values, value, size);
  drmaa_release_attr_values(values);
  return code;
}

int drmaa_get_vector_attribute(drmaa_job_template_t *jt, const char *name, drmaa_attr_values_t **values, char *diagnosis, size_t diagnosis_size) {
  return get(jt, vector, name, values, DIAGNOSIS);
}

static int names_of(const char *shape, drmaa_attr_names_t **names, struct diagnosis why) {
  if (!names) return fail_plainly(why, DRMAA_ERRNO_INVALID_ARGUMENT);
  struct words words = {0};
  add(&words, "names");
  add(&words, shape);
  int code = call(&words, why);
  return code || (*names = list_of(&words)) ? code : fail_plainly(why, DRMAA_ERRNO_NO_MEMORY);
}

int drmaa_get_attribute_names(drmaa_attr_names_t **names, char *diagnosis, size_t diagnosis_size) {
  return names_of(scalar, names, DIAGNOSIS);
}

int drmaa_get_vector_attribute_names(drmaa_attr_names_t **names, char *diagnosis, size_t diagnosis_size) {
  return names_of(vector, names, DIAGNOSIS);
}

void add_attributes(struct words *words, const drmaa_job_template_t *jt) {
  lock();
  for (const struct attribute *attribute = jt->first; attribute; attribute = attribute->next) {
    struct words view = attribute->words;
    take(&view);
    for (const char *name = take(&view), *value; (value = take(&view));) {
      add(words, name);
      add(words, value);
    }
  }
  unlock();
}
