"""What gunicorn serves."""

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from webapp import home

home.set_up()
application = get_wsgi_application()
reverse("sign-in")  # Imports every view now, not during somebody's first request.
