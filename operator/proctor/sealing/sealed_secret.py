"""Bitnami SealedSecrets, as kubeseal writes them."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from proctor.errors import UserError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_SUBDOMAIN = r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"


class SealingScope(StrEnum):
    """What may be changed without sealing again: nothing, the name, or name and namespace."""

    STRICT = "strict"
    NAMESPACE_WIDE = "namespace-wide"
    CLUSTER_WIDE = "cluster-wide"


@dataclass(frozen=True)
class SecretAddress:
    """The Secret that a SealedSecret becomes."""

    namespace: str
    name: str
    scope: SealingScope

    def __post_init__(self) -> None:
        for field, value, pattern in (("namespace", self.namespace, _LABEL), ("name", self.name, _SUBDOMAIN)):
            if not re.fullmatch(pattern, value):
                raise UserError(f"{value!r} is no Kubernetes {field}; use lower-case letters, digits and -")

    @property
    def label(self) -> str:
        """What the encryption binds a value to."""
        return {
            SealingScope.STRICT: f"{self.namespace}/{self.name}",
            SealingScope.NAMESPACE_WIDE: self.namespace,
            SealingScope.CLUSTER_WIDE: "",
        }[self.scope]

    def metadata(self) -> dict[str, Any]:
        names = {"name": self.name, "namespace": self.namespace}
        widened = {"annotations": {f"sealedsecrets.bitnami.com/{self.scope}": "true"}}
        return names if self.scope is SealingScope.STRICT else names | widened


def sealed_secret(values: Mapping[str, str], address: SecretAddress, key: "RSAPublicKey") -> dict[str, Any]:
    return {
        "apiVersion": "bitnami.com/v1alpha1",
        "kind": "SealedSecret",
        "metadata": address.metadata(),
        "spec": {
            "encryptedData": {name: _encrypt(value, address.label, key) for name, value in values.items()},
            "template": {"metadata": address.metadata()},
        },
    }


def _encrypt(value: str, label: str, key: "RSAPublicKey") -> str:
    # Imported here because every `proctor` command loads this module for `SealingScope`.
    from cryptography.hazmat.primitives.asymmetric.padding import MGF1, OAEP
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.hashes import SHA256

    session_key = AESGCM.generate_key(256)
    wrapped = key.encrypt(session_key, OAEP(MGF1(SHA256()), SHA256(), label.encode() or None))
    # The format fixes the nonce at zero, which is safe for a key that is used once.
    body = AESGCM(session_key).encrypt(bytes(12), value.encode(), None)
    return base64.b64encode(len(wrapped).to_bytes(2) + wrapped + body).decode()
