/* Counts the settings in a file. A line with no "=" is skipped. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *parse_key(const char *line)
{
    char *key = strdup(line);
    char *end = strchr(key, '=');
    if (!end)
        return NULL;
    *end = '\0';
    return key;
}

int main(void)
{
    char line[256];
    int count = 0;
    while (fgets(line, sizeof line, stdin)) {
        char *key = parse_key(line);
        count += key != NULL;
        free(key);
    }
    printf("%d settings\n", count);
}
