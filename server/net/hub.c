#include "server/net/hub.h"

#include <string.h>

typedef struct {
    RunId id;
    guint producer_count;
    GPtrArray *subscribers;
} Channel;

struct Hub {
    GMutex lock; /* the event loop holds it to change the hub, and workers to read it */
    GHashTable *channels;
    GPtrArray *waiting;
    uint64_t version;
};

static guint id_hash(const void *id)
{
    guint hash = 0;
    for (size_t i = 0; i < sizeof(RunId); i++)
        hash = hash * 33 + ((const RunId *)id)->bytes[i];
    return hash;
}

static gboolean id_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(RunId)) == 0;
}

static void channel_free(void *data)
{
    Channel *channel = data;
    g_ptr_array_unref(channel->subscribers);
    g_free(channel);
}

Hub *hub_new(void)
{
    Hub *hub = g_new0(Hub, 1);
    g_mutex_init(&hub->lock);
    hub->channels = g_hash_table_new_full(id_hash, id_equal, NULL, channel_free);
    hub->waiting = g_ptr_array_new();
    return hub;
}

void hub_free(Hub *hub)
{
    g_ptr_array_unref(hub->waiting);
    g_hash_table_unref(hub->channels);
    g_mutex_clear(&hub->lock);
    g_free(hub);
}

static Channel *open_channel(Hub *hub, const RunId *id)
{
    Channel *channel = g_hash_table_lookup(hub->channels, id);
    if (!channel) {
        channel = g_new0(Channel, 1);
        channel->id = *id;
        channel->subscribers = g_ptr_array_new();
        g_hash_table_insert(hub->channels, &channel->id, channel);
    }
    return channel;
}

static void close_if_unused(Hub *hub, Channel *channel)
{
    if (channel->producer_count == 0 && channel->subscribers->len == 0)
        g_hash_table_remove(hub->channels, &channel->id);
}

static void count_producer(Hub *hub, const RunId *id, int change)
{
    g_mutex_lock(&hub->lock);
    Channel *channel = open_channel(hub, id);
    channel->producer_count += change;
    close_if_unused(hub, channel);
    g_mutex_unlock(&hub->lock);
    hub_publish(hub, id, &(News){0});
}

void hub_add_producer(Hub *hub, const RunId *id)
{
    count_producer(hub, id, 1);
}

void hub_remove_producer(Hub *hub, const RunId *id)
{
    count_producer(hub, id, -1);
}

gboolean hub_is_live(Hub *hub, const RunId *id)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&hub->lock);
    const Channel *channel = g_hash_table_lookup(hub->channels, id);
    return channel && channel->producer_count > 0;
}

void hub_subscribe(Hub *hub, const RunId *id, Subscriber *subscriber)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&hub->lock);
    g_ptr_array_add(id ? open_channel(hub, id)->subscribers : hub->waiting, subscriber);
}

void hub_unsubscribe(Hub *hub, const RunId *id, Subscriber *subscriber)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&hub->lock);
    Channel *channel = id ? open_channel(hub, id) : NULL;
    g_ptr_array_remove_fast(channel ? channel->subscribers : hub->waiting, subscriber);
    if (channel)
        close_if_unused(hub, channel);
}

void hub_publish(Hub *hub, const RunId *id, const News *news)
{
    hub->version++;
    const Channel *channel = id ? g_hash_table_lookup(hub->channels, id) : NULL;
    const GPtrArray *subscribers = channel ? channel->subscribers : id ? NULL : hub->waiting;
    for (guint i = 0; subscribers && i < subscribers->len; i++) {
        Subscriber *subscriber = subscribers->pdata[i];
        subscriber->hear(subscriber, news);
    }
}

uint64_t hub_version(const Hub *hub)
{
    return hub->version;
}
