package pudica

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
)

const (
	defaultEndpoint = "unix:/run/pudica/pudica.sock"
	defaultTimeout  = 10 * time.Second
	largestConfig   = 65536
)

// Config says where the daemon is, and how to reach it.
type Config struct {
	// Endpoints are "unix:PATH" or "HOST:PORT".
	Endpoints []string
	// CA, Cert and Key are the PEM files for mutual TLS, which every HOST:PORT needs.
	// Key may be left out if the Cert file holds it.
	CA, Cert, Key string
	// ServerName is expected in the daemon's certificate. It is the endpoint's host by default.
	ServerName string
	// Timeout bounds one call with all its retries. It is ten seconds by default.
	Timeout time.Duration
}

// LoadConfig reads the settings that every Pudica client shares: each from its PUDICA_ variable,
// else from the file. If path is empty, the file is $PUDICA_CLIENT_CONFIG, else the first that
// exists of ~/.config/pudica/client.toml and /etc/pudica/client.toml.
func LoadConfig(path string) (Config, error) {
	if path == "" {
		path = findConfig()
	}
	file, err := readConfig(path)
	if err != nil {
		return Config{}, fmt.Errorf("pudica: %s: %w", path, err)
	}
	setting := func(name, fallback string) string {
		for _, value := range []string{os.Getenv("PUDICA_" + strings.ToUpper(name)), file[name]} {
			if value != "" {
				return value
			}
		}
		return fallback
	}

	config := Config{
		CA:         setting("tls_ca", ""),
		Cert:       setting("tls_cert", ""),
		Key:        setting("tls_key", ""),
		ServerName: setting("tls_server_name", ""),
	}
	for _, endpoint := range strings.Split(setting("endpoint", defaultEndpoint), ",") {
		if endpoint = strings.TrimSpace(endpoint); endpoint != "" {
			config.Endpoints = append(config.Endpoints, endpoint)
		}
	}
	timeout := setting("timeout", fmt.Sprint(defaultTimeout.Seconds()))
	seconds, err := strconv.ParseFloat(strings.TrimSpace(timeout), 64)
	if err != nil || !(seconds >= 0.001 && seconds <= 3600) {
		return Config{}, fmt.Errorf("pudica: the timeout %q is not from 0.001 to 3600 seconds", timeout)
	}
	config.Timeout = time.Duration(seconds * float64(time.Second))
	return config, config.check()
}

func (c Config) check() error {
	if len(c.Endpoints) == 0 {
		return fmt.Errorf("pudica: no endpoint is named; write unix:PATH or HOST:PORT")
	}
	for _, endpoint := range c.Endpoints {
		if isUnix(endpoint) && endpoint != "unix:" {
			continue
		}
		host, port, _ := net.SplitHostPort(endpoint)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return fmt.Errorf("pudica: %q is not an endpoint; write unix:PATH or HOST:PORT", endpoint)
		}
		if c.CA == "" || c.Cert == "" {
			return fmt.Errorf("pudica: %s needs mutual TLS; set tls_ca, tls_cert and tls_key", endpoint)
		}
	}
	return nil
}

func isUnix(endpoint string) bool { return strings.HasPrefix(endpoint, "unix:") }

func findConfig() string {
	if path := os.Getenv("PUDICA_CLIENT_CONFIG"); path != "" {
		return path
	}
	personal, _ := os.UserConfigDir()
	for _, folder := range []string{personal, "/etc"} {
		path := filepath.Join(folder, "pudica", "client.toml")
		if _, err := os.Stat(path); folder != "" && err == nil {
			return path
		}
	}
	return ""
}

// readConfig returns the file's values as their environment variables would spell them.
func readConfig(path string) (map[string]string, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largestConfig+1))
	if err != nil {
		return nil, err
	}
	if len(text) > largestConfig {
		return nil, fmt.Errorf("it is larger than %d bytes", largestConfig)
	}
	var table map[string]any
	if err := toml.Unmarshal(text, &table); err != nil {
		return nil, err
	}

	values := map[string]string{}
	for name, value := range table {
		values[name] = spell(value)
		switch name {
		case "tls_ca", "tls_cert", "tls_key":
			if values[name] != "" && !filepath.IsAbs(values[name]) {
				values[name] = filepath.Join(filepath.Dir(path), values[name])
			}
		case "endpoint", "tls_server_name", "timeout":
		case "store_identity", "token_label", "pkcs11_labels", "pkcs11_log": // For other clients.
		default:
			return nil, fmt.Errorf("unknown setting %q", name)
		}
	}
	return values, nil
}

func spell(value any) string {
	list, isList := value.([]any)
	if !isList {
		return fmt.Sprint(value)
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = fmt.Sprint(item)
	}
	return strings.Join(items, ",")
}
