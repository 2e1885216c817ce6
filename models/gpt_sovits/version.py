"""The versions that Legato runs."""

from enum import StrEnum


class Version(StrEnum):
    V2 = "v2"
    V2_PRO = "v2Pro"
    V2_PRO_PLUS = "v2ProPlus"
    V5_TURBO = "v5turbo"
    V5_DEV = "v5dev"

    @property
    def has_dit(self) -> bool:
        return self in (Version.V5_TURBO, Version.V5_DEV)

    @property
    def has_speaker_model(self) -> bool:
        return self in (Version.V2_PRO, Version.V2_PRO_PLUS)

    @property
    def sample_rate(self) -> int:
        return 48_000 if self.has_dit else 32_000
