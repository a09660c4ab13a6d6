#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/scope.h"
#include "lib/base/vector.h"

int file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (count <= 0)
            return count ? errno : EIO;
        done += (size_t)count;
    }
    return 0;
}

bool file_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    if (size > INT64_MAX || offset > INT64_MAX - size)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

char *file_read_all(const char *path, size_t limit, size_t *length)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : file_read_rest(fd, limit, length);
}

char *file_read_rest(int fd, size_t limit, size_t *length)
{
    VECTOR(char) content = {0};
    for (;;) {
        vector_reserve(&content, content.count + 4096);
        ssize_t count =
            TEMP_FAILURE_RETRY(read(fd, content.items + content.count, content.capacity - content.count - 1));
        if (count == 0)
            break;
        if (count < 0 || (size_t)count > limit - content.count) {
            int code = count < 0 ? errno : EFBIG;
            vector_deinit(&content);
            errno = code;
            return NULL;
        }
        content.count += (size_t)count;
    }
    content.items[content.count] = '\0';
    if (length)
        *length = content.count;
    return content.items;
}

long long file_read_number(const char *path, long long fallback)
{
    SCOPED_FREE char *text = file_read_all(path, 64, NULL);
    if (!text)
        return fallback;
    char *end;
    long long number = strtoll(text, &end, 10);
    return end == text ? fallback : number;
}
