#include "server/net/identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "lib/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/* RFC 5280's way to say that a certificate does not expire. */
#define NEVER "99991231235959Z"

static const char *library_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "OpenSSL gives no reason";
}

static gboolean certify(X509 *certificate, EVP_PKEY *key)
{
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
           ASN1_TIME_set_string(X509_getm_notAfter(certificate), NEVER) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                      (const unsigned char *)"pagein-collector", -1, -1, 0) &&
           X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
           X509_sign(certificate, key, EVP_sha256());
}

gboolean identity_create(const char *path, GError **error)
{
    /* P-256 is the one curve that every TLS 1.3 client must know. */
    g_autoptr(EVP_PKEY) key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    g_autoptr(X509) certificate = X509_new();
    g_autoptr(BIO) text = BIO_new(BIO_s_mem());
    if (!key || !certificate || !text || !certify(certificate, key) ||
        !PEM_write_bio_X509(text, certificate) ||
        !PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL))
        return pg_fail(error, PG_ERROR_FAILED, "cannot make a certificate: %s", library_reason());
    char *data;
    long size_bytes = BIO_get_mem_data(text, &data);
    return g_file_set_contents_full(path, data, size_bytes,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

SSL_CTX *identity_load(const char *path, uint8_t pin[PG_KEY_BYTES], GError **error)
{
    ERR_clear_error();
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_file(context, path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) != 1 ||
        !X509_digest(SSL_CTX_get0_certificate(context), EVP_sha256(), pin, NULL)) {
        pg_fail(error, PG_ERROR_IO, "cannot read %s: %s", path, library_reason());
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    return g_steal_pointer(&context);
}
