"""The articles that a newsletter recommends, with nothing in them that names its subscriber."""

from devtrends.text.newsletter.articles import articles
from devtrends.text.newsletter.links import may_unsubscribe
from devtrends.text.newsletter.mail import Mail, read_mail

__all__ = ["Mail", "articles", "may_unsubscribe", "read_mail"]
