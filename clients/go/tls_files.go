package pudica

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// tlsFiles follows the files for mutual TLS, which may be renewed while a program runs. It is not
// for several goroutines.
type tlsFiles struct {
	serverName string
	paths      [3]string // The CAs, the chain and the key.
	versions   [3]os.FileInfo
	texts      [3]string
	// settings are the last that the files held.
	settings *tls.Config
}

func openTLSFiles(config Config) (*tlsFiles, error) {
	if config.Key == "" {
		config.Key = config.Cert
	}
	files := &tlsFiles{serverName: config.ServerName}
	for i, path := range []string{config.CA, config.Cert, config.Key} {
		var err error
		// A program may change its folder.
		if files.paths[i], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	_, err := files.load()
	return files, err
}

// refresh says whether there are new settings. Files that are gone or half renewed give none.
func (f *tlsFiles) refresh() bool {
	isChanged := false
	for i, path := range f.paths {
		now, err := os.Stat(path)
		if err != nil || !now.Mode().IsRegular() { // A pipe cannot be read twice.
			return false
		}
		known := f.versions[i]
		isChanged = isChanged || !os.SameFile(now, known) || now.Size() != known.Size() ||
			!now.ModTime().Equal(known.ModTime())
	}
	if !isChanged {
		return false
	}
	isNew, _ := f.load()
	return isNew
}

func (f *tlsFiles) load() (isNew bool, err error) {
	var versions [3]os.FileInfo
	var texts [3]string
	for i, path := range f.paths {
		if versions[i], err = os.Stat(path); err != nil {
			return false, err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return false, err
		}
		texts[i] = string(bytes.TrimPrefix(text, []byte("\ufeff")))
	}
	f.versions = versions
	if f.settings != nil && texts == f.texts {
		return false, nil
	}

	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(texts[0])) {
		return false, fmt.Errorf("%s holds no PEM certificate", f.paths[0])
	}
	identity, err := tls.X509KeyPair([]byte(texts[1]), []byte(texts[2]))
	if err != nil {
		return false, fmt.Errorf("cannot use %s and %s: %w", f.paths[1], f.paths[2], err)
	}
	f.texts, f.settings = texts, &tls.Config{
		RootCAs:    roots,
		ServerName: f.serverName,
		MinVersion: tls.VersionTLS12,
		// Unlike Certificates, this is shown whichever issuers the daemon says that it knows.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity, nil },
	}
	return true, nil
}
