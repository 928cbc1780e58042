"""A stand-in for the Sealed Secrets controller's key pair, and the real kubeseal to open what it seals."""

import json
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

KUBESEAL = Path(__file__).parents[2] / ".local/bin/kubeseal"  # from `make tools`


@dataclass(frozen=True)
class SealingKeys:
    certificate: Path
    private_key: Path

    def unseal(self, manifest):
        """The Secret that the controller would make of this SealedSecret file."""
        command = [KUBESEAL, "--recovery-unseal", "--recovery-private-key", self.private_key, "-o", "json"]
        return json.loads(subprocess.check_output(command, input=manifest.read_bytes()))


def make_sealing_keys(folder, valid_days=3650):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("O=sealed-secret")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=30))
        .not_valid_after(now + timedelta(days=valid_days))
        .sign(key, hashes.SHA256())
    )
    keys = SealingKeys(folder / "tls.crt", folder / "tls.key")
    keys.certificate.write_bytes(certificate.public_bytes(Encoding.PEM))
    keys.private_key.write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    )
    return keys
