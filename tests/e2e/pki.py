"""Certificates for tests, saved in the working folder."""

import datetime
import ipaddress
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOUR = 3600
THIS_MACHINE = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]


class Certificate:
    """Saved as FILE.pem and FILE.key. Without an issuer it is an authority."""

    def __init__(self, file, issuer=None, *, name=None, others=(), lasts=HOUR, signs=False):
        self.secret = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name or file)])
        now = datetime.datetime.now(datetime.timezone.utc).replace(microsecond=0)
        self.expires = now + datetime.timedelta(seconds=lasts)
        draft = (
            x509.CertificateBuilder()
            .subject_name(self.subject)
            .issuer_name((issuer or self).subject)
            .public_key(self.secret.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(self.expires)
            .add_extension(x509.BasicConstraints(signs or not issuer, None), critical=True)
        )
        if others:
            draft = draft.add_extension(x509.SubjectAlternativeName(others), critical=False)
        pem = serialization.Encoding.PEM
        self.chain = draft.sign((issuer or self).secret, hashes.SHA256()).public_bytes(pem)
        self.chain += issuer.chain if issuer else b""
        self.key = self.secret.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        Path(f"{file}.pem").write_bytes(self.chain)
        Path(f"{file}.key").write_bytes(self.key)

    def channel(self, address, client=None):
        """A connection that trusts this authority."""
        pair = (client.key, client.chain) if client else ()
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        return grpc.secure_channel(
            address, grpc.ssl_channel_credentials(self.chain, *pair), options
        )


def serve_tls():
    """An authority, and the flags of a daemon on loopback whose certificate it has signed."""
    authority = Certificate("ca")
    Certificate("server", authority, others=THIS_MACHINE)
    return authority, ["--listen=127.0.0.1:0", "--tls-cert=server.pem", "--tls-key=server.key"]
