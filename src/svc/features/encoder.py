"""The former home of the content encoders' names."""

from svc.features.encoders import encoder_width, load_encoder
from svc.features.encoders import open_encoder as ContentEncoder
from svc.features.encoders.base import ContentEncoder as _Base

SAMPLE_RATE = _Base.sample_rate
_Base.__call__ = _Base.encode
__all__ = ["SAMPLE_RATE", "ContentEncoder", "encoder_width", "load_encoder"]
