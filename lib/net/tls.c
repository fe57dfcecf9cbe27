#include "lib/net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/net/dial.h"

struct PgTls {
    int fd;
    SSL *ssl;
    GIOCondition awaited;
};

typedef struct {
    SSL_CTX *context;
    BIO_METHOD *socket_method;
} Library;

/*
 * OpenSSL's own socket BIO calls write(), which would kill a program that does not ignore SIGPIPE.
 */
static int send_quietly(BIO *bio, const char *data, int size_bytes)
{
    int sent = send(BIO_get_fd(bio, NULL), data, size_bytes, MSG_NOSIGNAL);
    BIO_clear_retry_flags(bio);
    if (sent < 0 && BIO_sock_should_retry(sent))
        BIO_set_retry_write(bio);
    return sent;
}

static void *load_library(void *data)
{
    Library *library = data;
    library->context = SSL_CTX_new(TLS_client_method());
    if (!library->context)
        return NULL;
    SSL_CTX_set_min_proto_version(library->context, TLS1_3_VERSION);
    SSL_CTX_set_mode(library->context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_read_ahead(library->context, 1);

    const BIO_METHOD *plain = BIO_s_socket();
    BIO_METHOD *method = library->socket_method = BIO_meth_new(BIO_TYPE_SOCKET, "quiet socket");
    BIO_meth_set_write(method, send_quietly);
    BIO_meth_set_read(method, BIO_meth_get_read(plain));
    BIO_meth_set_ctrl(method, BIO_meth_get_ctrl(plain));
    BIO_meth_set_create(method, BIO_meth_get_create(plain));
    BIO_meth_set_destroy(method, BIO_meth_get_destroy(plain));
    return library;
}

static const char *library_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return reason ? reason : "no reason given";
}

/* Examines an SSL call that moved nothing. Returns 0 if the caller must wait, or -1 on failure. */
static gssize stalled(PgTls *tls, int result, GError **error)
{
    int cause = errno;
    int status = SSL_get_error(tls->ssl, result);
    if (status == SSL_ERROR_WANT_READ || status == SSL_ERROR_WANT_WRITE) {
        tls->awaited = status == SSL_ERROR_WANT_READ ? G_IO_IN : G_IO_OUT;
        return 0;
    }
    if (status == SSL_ERROR_SYSCALL && cause)
        pg_fail(error, PG_ERROR_NETWORK, "%s", g_strerror(cause));
    else if (status != SSL_ERROR_SSL ||
             ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING)
        pg_fail(error, PG_ERROR_NETWORK, "it closed the connection");
    else if (SSL_is_init_finished(tls->ssl))
        pg_fail(error, PG_ERROR_NETWORK, "TLS failed (%s)", library_reason());
    else
        pg_fail(error, PG_ERROR_NETWORK,
                "what listens there is no pagein-collector, or TLS failed (%s)", library_reason());
    ERR_clear_error();
    return -1;
}

static gboolean shake_hands(PgTls *tls, gint64 deadline_us, const GPollFD *cancel, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    static Library storage;
    const Library *library = g_once(&once, load_library, &storage);
    if (!library || !(tls->ssl = SSL_new(library->context)))
        return pg_fail(error, PG_ERROR_FAILED, "cannot start OpenSSL: %s", library_reason());
    BIO *bio = BIO_new(library->socket_method);
    BIO_set_fd(bio, tls->fd, BIO_NOCLOSE);
    SSL_set_bio(tls->ssl, bio, bio);
    ERR_clear_error();

    for (int result; (result = SSL_connect(tls->ssl)) != 1;) {
        if (stalled(tls, result, error) < 0)
            return FALSE;
        GPollFD ready = pg_tls_poll(tls);
        if (!pg_await(&ready, 1, deadline_us, cancel, error))
            return FALSE;
    }
    return TRUE;
}

PgTls *pg_tls_connect(int fd, gint64 deadline_us, const GPollFD *cancel, uint8_t pin[PG_KEY_BYTES],
                      GError **error)
{
    PgTls *tls = g_new0(PgTls, 1);
    tls->fd = fd;
    if (shake_hands(tls, deadline_us, cancel, error)) {
        const X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
        if (certificate && X509_digest(certificate, EVP_sha256(), pin, NULL))
            return tls;
        pg_fail(error, PG_ERROR_REFUSED, "it shows no certificate");
    }
    pg_tls_free(tls);
    return NULL;
}

void pg_tls_free(PgTls *tls)
{
    SSL_free(tls->ssl);
    close(tls->fd);
    g_free(tls);
}

gssize pg_tls_read(PgTls *tls, void *data, size_t size_bytes, GError **error)
{
    size_t moved;
    errno = 0;
    int result = SSL_read_ex(tls->ssl, data, size_bytes, &moved);
    return result == 1 ? (gssize)moved : stalled(tls, result, error);
}

gssize pg_tls_write(PgTls *tls, const void *data, size_t size_bytes, GError **error)
{
    size_t moved;
    errno = 0;
    int result = SSL_write_ex(tls->ssl, data, size_bytes, &moved);
    return result == 1 ? (gssize)moved : stalled(tls, result, error);
}

GPollFD pg_tls_poll(const PgTls *tls)
{
    return (GPollFD){.fd = tls->fd, .events = tls->awaited};
}
