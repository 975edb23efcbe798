"""One output beside its reference. Work that several metrics share is done once, when first needed."""

from collections.abc import Mapping
from functools import cached_property

from unhiss.scoring.metrics import distortion, dnsmos, perceptual, pretrained
from unhiss.scoring.metrics.signals import Samples, Unscorable


class Comparison:
    def __init__(
        self, clean: Samples, processed: Samples, text: str | None, models: Mapping[str, str]
    ) -> None:
        self.clean, self.processed = clean, processed
        self._text, self._models = text, models

    @cached_property
    def pesq(self) -> float:
        return perceptual.wideband_pesq(self.clean, self.processed)

    @cached_property
    def intelligibility(self) -> perceptual.Intelligibility:
        return perceptual.Intelligibility(self.clean, self.processed)

    @cached_property
    def si_sdr(self) -> float:
        return distortion.si_sdr(self.clean, self.processed)

    @cached_property
    def ssnr(self) -> float:
        return distortion.segmental_snr(self.clean, self.processed)

    @cached_property
    def dnsmos(self) -> list[float]:
        return dnsmos.dnsmos(self.processed)

    @cached_property
    def text(self) -> str:
        """What the reference says: its transcript, or else what the recogniser hears."""
        return self._text or pretrained.transcribe(self.clean, self._models["wer"])

    @cached_property
    def words(self) -> list[str]:
        words = pretrained.normalised_words(self.text, self._models["wer"])
        if not words:
            raise Unscorable("the reference has no words to count errors against")
        return words

    @cached_property
    def wer(self) -> float:
        heard = pretrained.transcribe(self.processed, self._models["wer"])
        return pretrained.word_error_rate(self.words, pretrained.normalised_words(heard, self._models["wer"]))

    @cached_property
    def speaker_similarity(self) -> float:
        return pretrained.cosine_similarity(self.clean, self.processed, self._models["speaker_sim"])

    @cached_property
    def composites(self) -> list[float]:
        return self._composites(self._spectral.wss())

    @cached_property
    def muse_composites(self) -> list[float]:
        """As the MUSE repository's script gives them: it takes floats for 16-bit integers inside WSS."""
        return self._composites(self._spectral.wss(scale=1 / 32_768))

    @cached_property
    def _spectral(self) -> distortion.SpectralDistances:
        return distortion.SpectralDistances(self.clean, self.processed)

    def _composites(self, wss: float) -> list[float]:
        csig = 3.093 - 1.029 * self._spectral.llr + 0.603 * self.pesq - 0.009 * wss
        cbak = 1.634 + 0.478 * self.pesq - 0.007 * wss + 0.063 * self.ssnr
        covl = 1.594 + 0.805 * self.pesq - 0.512 * self._spectral.llr - 0.007 * wss
        return [min(max(score, 1.0), 5.0) for score in (csig, cbak, covl)]
