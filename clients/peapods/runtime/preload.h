/* A page fault aborts a transaction and is then forgotten, so pages are brought in beforehand. */
#ifndef PUDICA_PEAPODS_RUNTIME_PRELOAD_H
#define PUDICA_PEAPODS_RUNTIME_PRELOAD_H

/* Each takes in those before it. */
enum preload {
  PRELOAD_MODULES,   /* all code and static data of the runtime and of what pudica-cc has linked */
  PRELOAD_ARGUMENTS, /* a stretch behind each pointer argument, twice as long each time */
  PRELOAD_ALL,       /* every mapping but the very large */
};

void pudica_pod_preload(enum preload reach);

#endif
