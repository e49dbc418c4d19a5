/* <string.h> for use inside a pod: it keeps to general registers, and its loops can be split. */
#ifndef PUDICA_PEAPODS_RUNTIME_STRINGS_H
#define PUDICA_PEAPODS_RUNTIME_STRINGS_H

#include <stddef.h>

void* pudica_pod_memmove(void* to, const void* from, size_t size);
void* pudica_pod_memset(void* to, int byte, size_t size);
int pudica_pod_memcmp(const void* first, const void* second, size_t size); /* in constant time */
void* pudica_pod_memchr(const void* bytes, int byte, size_t size);
void* pudica_pod_memrchr(const void* bytes, int byte, size_t size);
size_t pudica_pod_wcslen(const wchar_t* text);
size_t pudica_pod_strnlen(const char* text, size_t limit);
size_t pudica_pod_strlen(const char* text);
int pudica_pod_strncmp(const char* first, const char* second, size_t limit);
int pudica_pod_strcmp(const char* first, const char* second);
char* pudica_pod_strchr(const char* text, int character);
char* pudica_pod_strrchr(const char* text, int character);
char* pudica_pod_strstr(const char* text, const char* sought);
char* pudica_pod_stpcpy(char* to, const char* from);
char* pudica_pod_strncpy(char* to, const char* from, size_t size);

#endif
