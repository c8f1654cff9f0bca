/* Strings end to end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"

void add_bytes(struct words *words, const char *bytes, size_t size) {
  if (words->incomplete || size == 0) return;
  if (words->size + size > words->capacity) {
    size_t capacity = 2 * (words->size + size);
    char *larger = realloc(words->bytes, capacity);
    if (!larger) {
      words->incomplete = true;
      return;
    }
    words->bytes = larger;
    words->capacity = capacity;
  }
  memcpy(words->bytes + words->size, bytes, size);
  words->size += size;
}

void add(struct words *words, const char *word) { add_bytes(words, word, strlen(word) + 1); }

void add_number(struct words *words, long number) {
  char text[24];
  snprintf(text, sizeof text, "%ld", number);
  add(words, text);
}

const char *take(struct words *words) {
  if (words->cursor == words->size) return NULL;
  const char *word = words->bytes + words->cursor;
  words->cursor += strlen(word) + 1;
  return word;
}

int take_number(struct words *words) {
  const char *word = take(words);
  return word ? atoi(word) : 0;
}

int count_left(struct words words) {
  int count = 0;
  while (take(&words)) count++;
  return count;
}

void discard(struct words *words) {
  free(words->bytes);
  *words = (struct words){0};
}
