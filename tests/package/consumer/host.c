/* Loads and unloads the plugin, whose threads must go with it. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static int thread_count(void) {
  int entries = 0;
  DIR* tasks = opendir("/proc/self/task");
  while (readdir(tasks) != NULL) ++entries;
  closedir(tasks);
  return entries - 2;
}

int main(int count, char** arguments) {
  for (int round = 0; count == 2 && round < 3; ++round) {
    void* plugin = dlopen(arguments[1], RTLD_NOW);
    int (*transposes)(void) = NULL;
    if (plugin != NULL) *(void**)&transposes = dlsym(plugin, "transposes");
    if (transposes == NULL || !transposes() || dlclose(plugin) != 0) return 1;
    /* A joined thread leaves the list a moment later. */
    for (int wait = 0; wait < 500 && thread_count() > 1; ++wait) usleep(10000);
    printf("threads: %d\n", thread_count());
  }
  fflush(stdout);
  return fork() < 0; /* the fork handlers must be gone too */
}
