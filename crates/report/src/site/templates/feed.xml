<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<title type="text">{{ site.title }}: news</title>
<id>urn:faultline:feed-{{ id }}</id>
<updated>{{ updated }}</updated>
<author><name>{{ site.title }}</name></author>
<link rel="self" href="feed.xml"/>
<link rel="alternate" type="text/html" href="news.html"/>
{% for entry in entries %}<entry>
<title type="text">{{ entry.title }}</title>
<id>urn:faultline:{{ entry.id }}</id>
<updated>{{ entry.updated }}</updated>
<link rel="alternate" type="text/html" href="{{ entry.link }}"/>
<summary type="text">{{ entry.summary }}</summary>
</entry>
{% endfor %}</feed>
