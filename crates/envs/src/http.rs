use std::time::Duration;

use reqwest::blocking::Client;

/// An HTTP client that trusts the system's certificates, or on Linux those of `SSL_CERT_FILE`.
pub fn client() -> reqwest::Result<Client> {
    // The provider that rustls prefers is a large C library. This client only reads public pages.
    #[cfg(target_os = "linux")]
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder().user_agent(concat!("faultline/", env!("CARGO_PKG_VERSION")));
    if let Some(bundle) = std::env::var_os("SSL_CERT_FILE")
        .filter(|_| !cfg!(target_os = "linux"))
        .and_then(|path| std::fs::read(path).ok())
    {
        builder = builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&bundle)?);
    }
    builder.connect_timeout(Duration::from_secs(10)).timeout(Duration::from_secs(60)).build()
}
