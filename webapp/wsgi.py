"""What gunicorn serves."""

import gc

from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import reverse

from webapp import home

home.set_up()
from webapp.archive import shipped  # noqa: E402  Models can be imported only now.
from webapp.fleet.exchange import claim_data_folder  # noqa: E402

claim_data_folder()
shipped.install()
connection.close()  # gunicorn forks next, and its workers must not share a connection
application = get_wsgi_application()
reverse("sign-in")  # Imports every view now, not during somebody's first request.
gc.freeze()  # Or now and then a request waits while every imported object is checked for garbage.
