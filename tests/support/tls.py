"""A private authority's certificate for a test's server."""

import datetime
import ipaddress
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def identity(*names):
    """A server's context for 127.0.0.1 and these names, and the PEM that a client has to trust."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string("CN=private"), datetime.timedelta(days=1)
    hosts = [
        x509.IPAddress(ipaddress.ip_address(name)) if name[-1].isdigit() else x509.DNSName(name)
        for name in ("127.0.0.1", *names)
    ]
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    pem = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(pem + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        context.load_cert_chain(file.name)
    return context, pem.decode()


def secure(server, *names):
    """Has a server that has not started speak TLS, and returns the PEM."""
    context, pem = identity(*names)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    return pem
