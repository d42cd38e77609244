package testenv

import (
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"testing"
)

// HTTP2Server starts a server that is reached as hosted providers are: by TLS and HTTP/2.
func HTTP2Server(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	return server
}

// TrustTestServers names httptest's certificate in SSL_CERT_FILE, for this
// process and those that it starts. Go reads that once, so call it from TestMain.
func TrustTestServers() (remove func(), err error) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	file, err := os.CreateTemp("", "tailgate-roots-*.pem")
	if err != nil {
		return nil, err
	}
	err = pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close(), os.Setenv("SSL_CERT_FILE", file.Name()))
}

// NeedTrustedTestServers skips a test where TrustTestServers has no effect.
func NeedTrustedTestServers(tb testing.TB) {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		tb.Skip("Go does not read SSL_CERT_FILE on " + runtime.GOOS)
	}
}
