from ..uncertainty import Uncertainty as Uncertainty
