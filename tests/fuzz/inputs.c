/* The forms in which an input reaches a parser. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "fuzz.h"

#define SEPARATOR "\n~~\n"

enum {
    PIECE_SIZE = 301 /* no multiple of any block */
};

Reader next_part(Reader *rest)
{
    const uint8_t *end = memmem(rest->data, rest->left, SEPARATOR, strlen(SEPARATOR));
    Reader part = {rest->data, end ? (size_t)(end - rest->data) : rest->left};
    size_t taken = part.left + (end ? strlen(SEPARATOR) : 0);
    *rest = (Reader){rest->data + taken, rest->left - taken};
    return part;
}

Reader reader_of(const char *text)
{
    return (Reader){(const uint8_t *)text, strlen(text)};
}

static ssize_t read_piece(void *rest, void *data, size_t size)
{
    return (ssize_t)reader_take(rest, data, MIN(size, PIECE_SIZE));
}

Source source_of(Reader *rest)
{
    return (Source){read_piece, rest};
}

static bool append(void *buffer, const void *data, size_t size)
{
    buffer_put(buffer, data, size);
    return ((Buffer *)buffer)->length < 16 << 20 || fail_with(EFBIG);
}

Sink sink_of(Buffer *buffer)
{
    return (Sink){append, buffer};
}

struct Player {
    int listener;
    Reader script;
    GThread *thread;
};

static void *play(void *pointer)
{
    Player *player = pointer;
    for (;;) {
        auto_fd client = accept(player->listener, NULL, NULL);
        if (client < 0)
            return NULL;
        Reader answer = next_part(&player->script);
        char request[4096];
        fd_read(client, request, sizeof request, WAIT_FOREVER);
        fd_write(client, answer.data, answer.left, WAIT_FOREVER);
    }
}

Player *player_start(int listener, Reader script)
{
    g_assert_no_errno(listener);
    g_assert_no_errno(fcntl(listener, F_SETFL, 0));
    Player *player = g_new(Player, 1);
    *player = (Player){listener, script};
    player->thread = g_thread_new("player", play, player);
    return player;
}

void player_stop(Player *player)
{
    shutdown(player->listener, SHUT_RDWR);
    g_thread_join(player->thread);
    close(player->listener);
    g_free(player);
}

void lay_file(const char *path, Reader bytes)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
    auto_fd file = creat(path, 0600);
    g_assert_true(fd_write(file, bytes.data, bytes.left, WAIT_FOREVER));
}

bool is_sound(json_t *value)
{
    json_auto_t *owned = value;
    g_assert_true(!owned || json_dumpb(owned, NULL, 0, JSON_ENCODE_ANY) > 0);
    return owned != NULL;
}
