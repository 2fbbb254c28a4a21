package main

import (
	"crypto/tls"
	"crypto/x509"
)

var (
	cert tls.Certificate
	pool *x509.CertPool
)
